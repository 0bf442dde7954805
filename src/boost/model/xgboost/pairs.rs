//! Spells the splits on combinations of categories out as splits on their two features, which is all that XGBoost has.
//!
//! Such a split first parts the categories of one feature, until those that are left send the same categories of the
//! other right. Each part gets a copy of the subtrees, less what its categories cannot reach.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::boost::model::Model;
use crate::boost::model::derived::Derivation;
use crate::boost::model::tree::Tree;

/// A node of the tree that is written.
#[derive(Clone)]
pub(super) struct Place {
    /// The node of our tree that it stands for.
    pub node: usize,
    /// Its share of that node's rows, if all categories were as frequent.
    pub share: f64,
    /// For the features that such splits above it have tested, the indices of the categories that can arrive.
    known: BTreeMap<usize, Rc<[usize]>>,
}

/// The `listed` categories of a feature go to the second place. They never include that of missing values.
pub(super) struct Parting {
    pub feature: usize,
    pub listed: Vec<usize>,
    pub places: [Place; 2],
}

impl Place {
    pub fn root() -> Self {
        Self { node: 0, share: 1.0, known: BTreeMap::new() }
    }

    pub fn at(&self, node: usize) -> Self {
        Self { node, ..self.clone() }
    }

    fn arriving(&self, model: &Model, feature: usize) -> Rc<[usize]> {
        let all =
            || (0..=model.features()[feature].categories().unwrap_or_default().len()).collect();
        self.known.get(&feature).cloned().unwrap_or_else(all)
    }

    /// Moves down the splits on combinations that can go only one way. Returns the parting, if it stops at one that cannot.
    pub fn settle(&mut self, model: &Model, tree: &Tree) -> Option<Parting> {
        while tree.left[self.node] != 0 {
            let (derived, left) =
                (model.signals().derived(tree.feature[self.node])?, tree.left[self.node]);
            let Derivation::Combination { features, pairs, values } = &derived.source else {
                break;
            };
            let goes_right = |value: f32| {
                derived.cuts.get(tree.test[self.node]).is_some_and(|&cut| f64::from(value) >= cut)
            };
            let usual = goes_right(values[pairs.len()]);
            let arriving = features.map(|it| self.arriving(model, it));
            // For each category of the first feature, those of the second that do not go the usual way.
            let unusual = |&first: &usize| {
                let start = pairs.partition_point(|it| (it[0] as usize) < first);
                let own = pairs[start..]
                    .iter()
                    .zip(&values[start..])
                    .take_while(|it| it.0[0] as usize == first);
                let seconds =
                    own.filter(|it| goes_right(*it.1) != usual).map(|it| it.0[1] as usize);
                Vec::from_iter(seconds.filter(|it| arriving[1].binary_search(it).is_ok()))
            };
            let mut groups = BTreeMap::<_, Vec<usize>>::new();
            arriving[0]
                .iter()
                .for_each(|first| groups.entry(unusual(first)).or_default().push(*first));
            if groups.len() > 1 {
                let mut half =
                    Vec::from_iter(groups.values().skip(groups.len() / 2).flatten().copied());
                half.sort_unstable();
                return Some(self.part(model, features[0], &half, [self.node; 2]));
            }
            let (seconds, _) = groups.pop_first()?;
            let [usual, other] = [usual, !usual].map(|right| left + usize::from(right));
            self.node = match seconds.len() {
                0 => usual,
                all if all == arriving[1].len() => other,
                _ => return Some(self.part(model, features[1], &seconds, [usual, other])),
            };
        }
        None
    }

    /// The `chosen` categories, which ascend, go to the second of the `nodes`.
    fn part(&self, model: &Model, feature: usize, chosen: &[usize], nodes: [usize; 2]) -> Parting {
        let (arriving, missing) = (
            self.arriving(model, feature),
            model.features()[feature].categories().unwrap_or_default().len(),
        );
        let others =
            Vec::from_iter(arriving.iter().copied().filter(|it| chosen.binary_search(it).is_err()));
        let mut sides = [(nodes[0], &others[..]), (nodes[1], chosen)];
        if chosen.last() == Some(&missing) {
            sides.reverse();
        }
        let place = |(node, own): (usize, &[usize])| {
            let mut place = self.at(node);
            // A child's own cover says how the rows of the last step divide.
            place.share *=
                if node == self.node { own.len() as f64 / arriving.len() as f64 } else { 1.0 };
            place.known.insert(feature, own.into());
            place
        };
        Parting { feature, listed: sides[1].1.into(), places: sides.map(place) }
    }
}
