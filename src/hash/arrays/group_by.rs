//! Group-by on one array of keys.

use super::aggregates::Wanted;
use super::{Aggregates, Keys};
use crate::device::array::Encoding;
use crate::hash::Input;
use crate::hash::aggregate::{self, Function, Recipe, is_float};
use crate::hash::group::{self, Request, Values};
use crate::hash::input::require_one_each;
use crate::{Device, Result};

/// A group-by on an array of keys. The [module](super) has an example.
#[derive(Debug)]
#[must_use]
pub struct GroupBy<'k, I: ?Sized> {
    keys: &'k I,
    ordered: bool,
}

impl<'k, I: Input + ?Sized> GroupBy<'k, I> {
    /// Groups in order of first appearance.
    pub fn new(keys: &'k I) -> Self {
        Self { keys, ordered: true }
    }

    /// Whether the groups may come in any order, which is faster when they are millions.
    pub fn unordered(self, is_unordered: bool) -> Self {
        Self { ordered: !is_unordered, ..self }
    }

    /// The key of each group, and its aggregates.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn run<A: Aggregates<I>>(
        &self,
        device: &Device,
        aggregates: A,
    ) -> Result<(Keys<I>, A::Output)> {
        crate::device::block_on(self.run_async(device, aggregates))
    }

    /// The async twin of [`Self::run`].
    pub async fn run_async<A: Aggregates<I>>(
        &self,
        device: &Device,
        aggregates: A,
    ) -> Result<(Keys<I>, A::Output)> {
        let (mut wanted, mut recipes) = (Vec::new(), Vec::new());
        aggregates.list(device, &mut wanted)?;
        let request = Request::new(self.keys.words(device)?, is_float::<I::Item>(), I::PLACE);
        let mut request = Request { ordered: self.ordered, wants_keys: true, ..request };
        for Wanted { function, values } in wanted {
            let (mut numbers, mut valid) = (None, None);
            if let Some((values, encoding)) = values {
                require_one_each(&request.keys, &values)?;
                if function == Function::CountDistinct {
                    let pair = [
                        (request.keys.clone(), request.float_keys),
                        (values, encoding == Encoding::Float),
                    ];
                    let firsts = aggregate::first_occurrences(device, pair, None).await;
                    let firsts = request.postpone_refusal(firsts)?;
                    valid = Some(request.add_column(firsts));
                } else {
                    numbers = Some(Values { column: request.add_column(values), encoding });
                }
            }
            recipes.push(Recipe::new(&mut request, function, numbers, valid, "the values"));
        }

        let (mut grouped, mut results) = (group::run(device, request).await?, Vec::new());
        for recipe in recipes {
            results.push(recipe.result(device, &mut grouped).await?.at(I::PLACE, device).await?);
        }
        // A result that is still shared would be copied.
        drop(grouped.results);
        let keys = I::array(device, grouped.keys.at(I::PLACE, device).await?)?;
        Ok((keys, A::collect(device, &mut results.into_iter())?))
    }
}
