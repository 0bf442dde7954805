//! Borůvka's algorithm: in each round every component takes its least edge to another.
//!
//! Edges are totally ordered by (weight, distance, smaller row, larger row), so the tree is unique.
//! Most come from each point's list of neighbours. The list also gives a floor under the point's
//! other edges, and the device searches only from points whose floor is not above the best edge that
//! their component has so far. All state is a few words for each point.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::number;
use super::real::{Least, Real, pair};
use super::search::resident::kernels::SCOUTS;
use super::search::{self, Hit, Marks, NONE, Queries, Searcher, Wish};
use super::space::Space;
use super::union_find::UnionFind;
use crate::device::tiles::host_index;
use crate::primitives::host;
use crate::progress::Monitor;
use crate::threads::Threads;
use crate::{Error, Result, host_memory};

/// An edge between two points, of which the first has the smaller row. Its lengths are raw.
#[repr(C, packed)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub(super) struct Link<T> {
    pub weight: T,
    pub distance: T,
    pub points: [u32; 2],
}

impl<T: Real> Link<T> {
    fn length(&self) -> T::Length {
        T::length(self.weight, self.distance)
    }

    /// What orders links of one length.
    fn rows(&self, rows: &[u32]) -> u64 {
        let [a, b] = self.points.map(|point| rows[point as usize]);
        pair(a, b)
    }

    pub fn convert<U: Real>(self) -> Link<U> {
        let [weight, distance] = [self.weight, self.distance].map(|it| U::rounded(it.widened()));
        Link { weight, distance, points: self.points }
    }
}

/// What is known of a point's edges out of its component.
#[derive(Clone, Copy)]
struct Outlook<T: Real> {
    /// The least of them, and where it leads; or `NO_EDGE`.
    length: T::Length,
    to: u32,
    /// No edge that is less than that one and unknown is shorter than this. It is `NO_EDGE` while a
    /// search has shown that there is none.
    floor: T::Length,
    /// The same, for after that edge has come inside the component.
    later_floor: T::Length,
    /// Whether its list still leads outside.
    listed: bool,
    /// Whether a search has found it an edge.
    searched: bool,
}

struct Rounds<'a, T: Real> {
    space: &'a Space<T>,
    cores: &'a [T],
    lists: &'a [Hit<T>],
    components: Vec<u32>,
    sizes: Vec<u32>,
    outlooks: Vec<Outlook<T>>,
    /// For each component, the least length known.
    best: Vec<T::Least>,
    links: Vec<Link<T>>,
}

fn minima<V, L: Least<V>>(len: usize) -> Vec<L> {
    host_memory::collect((0..len).into_par_iter().map(|_| L::start()))
}

fn length<T: Real>(cores: &[T], point: usize, &Hit { distance, point: to }: &Hit<T>) -> T::Length {
    T::length(distance.greater(cores[point]).greater(cores[to as usize]), distance)
}

impl<'a, T: Real> Rounds<'a, T> {
    fn new(space: &'a Space<T>, cores: &'a [T], lists: &'a [Hit<T>]) -> Self {
        let (len, k) = (space.len(), lists.len() / space.len());
        let outlook = |(list, core): (&[Hit<T>], &T)| {
            let last = list[k - 1].distance;
            let floor =
                if k + 1 == len { T::NO_EDGE } else { T::length(last.greater(*core), last) };
            Outlook {
                length: T::NO_EDGE,
                to: NONE,
                floor,
                later_floor: floor,
                listed: true,
                searched: false,
            }
        };
        let outlooks = host_memory::collect(lists.par_chunks(k).zip(cores).map(outlook));
        let (components, links) = (
            host_memory::collect((0..number(len)).into_par_iter()),
            host_memory::room_for(len - 1),
        );
        Self {
            space,
            cores,
            lists,
            components,
            sizes: host_memory::filled(1, len),
            outlooks,
            best: Vec::new(),
            links,
        }
    }

    /// Replaces the edges that have come inside their components from the lists.
    fn consult_lists(&mut self) {
        self.best = minima(self.sizes.len());
        let Self { space, cores, lists, components, best, .. } = self;
        let each = self
            .outlooks
            .par_iter_mut()
            .zip(lists.par_chunks(lists.len() / space.len()))
            .enumerate();
        each.with_min_len(1 << 12).for_each(|(point, (outlook, list))| {
            let own = components[point];
            if outlook.to == NONE || components[outlook.to as usize] == own {
                let outside = list
                    .iter()
                    .take(if outlook.listed { list.len() } else { 0 })
                    .filter(|hit| components[hit.point as usize] != own);
                // Equally near neighbours are listed by row, so the first of equals is the least.
                let least = outside
                    .map(|hit| (length(cores, point, hit), hit.point))
                    .min_by_key(|edge| edge.0);
                (outlook.length, outlook.to) = least.unwrap_or((T::NO_EDGE, NONE));
                (outlook.floor, outlook.listed) = (outlook.later_floor, least.is_some());
            }
            best[own as usize].lower(outlook.length);
            if outlook.searched && outlook.to != NONE {
                best[components[outlook.to as usize] as usize].lower(outlook.length);
            }
        });
    }

    fn best_of(&self, point: usize) -> T::Length {
        self.best[self.components[point] as usize].get()
    }

    /// Whether the point may have an edge that beats its component's best.
    fn is_in_doubt(&self, point: usize) -> bool {
        let floor = self.outlooks[point].floor;
        floor != T::NO_EDGE && floor <= self.best_of(point)
    }

    fn points_where(&self, keep: impl Fn(usize) -> bool + Sync) -> Result<Vec<u32>> {
        let points = host::compact(self.space.len(), keep)?;
        Ok(host_memory::collect(points.par_iter().map(|&point| number(host_index(point)))))
    }

    /// Of some `points`, a few in each component whose last edges were its shortest. Their next ones tend to be too.
    fn likeliest(&self, points: &[u32]) -> Vec<u32> {
        let searched = points.par_iter().filter(|&&it| self.outlooks[it as usize].searched);
        let key = |&it: &u32| (self.components[it as usize], self.outlooks[it as usize].floor, it);
        let mut keyed: Vec<_> = searched.map(key).collect();
        keyed.par_sort_unstable();
        let runs = keyed.chunk_by(|a, b| a.0 == b.0);
        let mut chosen = Vec::from_iter(runs.flat_map(|run| &run[..run.len() / 16]).map(|it| it.2));
        chosen.sort_unstable();
        chosen
    }

    /// For each component, whether its best is not certain.
    fn doubts(&self) -> Vec<bool> {
        let doubts = Vec::from_iter(self.sizes.iter().map(|_| AtomicBool::new(false)));
        let points = (0..self.space.len()).into_par_iter().with_min_len(1 << 12);
        let flags = points
            .filter(|&it| self.is_in_doubt(it))
            .map(|it| &doubts[self.components[it] as usize]);
        flags.filter(|it| !it.load(Relaxed)).for_each(|it| it.store(true, Relaxed));
        doubts.into_iter().map(AtomicBool::into_inner).collect()
    }

    /// Searches from the points in doubt, or leaves that to a later round.
    async fn resolve(
        &mut self,
        searcher: &mut Searcher<'_, T>,
        threads: &Threads,
        monitor: &mut Monitor,
    ) -> Result<()> {
        // Every edge of the largest component is also another's, so it need not search.
        let largest = (0..).zip(&self.sizes).max_by_key(|(_, size)| **size).map_or(0, |it| it.0);
        let searches = |this: &Self, point: usize| {
            this.components[point] != largest && this.is_in_doubt(point)
        };
        let doubtful = |this: &Self| threads.run(|| this.points_where(|it| searches(this, it)));
        if search::prunes(self.space.dims) {
            let scouts = |point: usize| {
                point.is_multiple_of(SCOUTS as usize)
                    && self.best_of(point) == T::NO_EDGE
                    && searches(self, point)
            };
            let scouts = threads.run(|| self.points_where(scouts))?;
            self.search(searcher, &scouts, threads, monitor).await?;
            return self.search(searcher, &doubtful(self)?, threads, monitor).await;
        }
        // Here a query costs a pass over all points, and one of all points only half as much each.
        let (mut points, len) = (doubtful(self)?, self.space.len());
        if points.len() > len / 32 {
            let certain = threads.run(|| self.doubts()).iter().filter(|&&it| !it).count();
            if certain > self.sizes.len() / 8 {
                return Ok(());
            }
            let scouts = threads.run(|| self.likeliest(&points));
            self.search(searcher, &scouts, threads, monitor).await?;
            points = doubtful(self)?;
        }
        if points.len() > len / 3 {
            points = Vec::from_iter(0..number(len));
        }
        self.search(searcher, &points, threads, monitor).await
    }

    /// From `points`, which ascend.
    async fn search(
        &mut self,
        searcher: &mut Searcher<'_, T>,
        points: &[u32],
        threads: &Threads,
        monitor: &mut Monitor,
    ) -> Result<()> {
        // Where a bound saves nothing, a search without one learns more for later rounds.
        let bound_of = |point: usize| match self.best_of(point) {
            best if best != T::NO_EDGE && search::prunes(self.space.dims) => {
                T::weight_and_distance(best)[0]
            }
            _ => T::UNBOUNDED,
        };
        let wish = |point: usize| Wish {
            bound: bound_of(point),
            core: self.cores[point],
            component: self.components[point],
        };
        let marks = Marks {
            cores: Some(self.cores),
            components: Some(&self.components),
            edition: Some(self.sizes.len()),
        };
        let queries = Queries { space: self.space, points: Some(points), wish: &wish };
        let hits = searcher.collect(marks, queries, 1, (monitor, 0)).await?;
        let outlook = |(&point, hit): (&u32, &Hit<T>)| {
            let old = self.outlooks[point as usize];
            if hit.point == NONE {
                let floor = T::length(bound_of(point as usize).successor(), T::zero());
                return Outlook { floor, later_floor: floor, ..old };
            }
            let length = length(self.cores, point as usize, hit);
            Outlook {
                length,
                to: hit.point,
                floor: T::NO_EDGE,
                later_floor: length.max(old.later_floor),
                searched: true,
                ..old
            }
        };
        let found: Vec<_> =
            threads.run(|| host_memory::collect(points.par_iter().zip(&hits).map(outlook)));
        let Self { outlooks, best, components, .. } = self;
        let chunks = outlooks.par_chunks_mut(host::CHUNK).enumerate();
        threads.run(|| {
            chunks.for_each(|(chunk, outlooks)| {
                let first = chunk * host::CHUNK;
                let [from, to] = [first, first + host::CHUNK]
                    .map(|end| points.partition_point(|&it| (it as usize) < end));
                for (&point, &outlook) in points[from..to].iter().zip(&found[from..to]) {
                    outlooks[point as usize - first] = outlook;
                    best[components[point as usize] as usize].lower(outlook.length);
                }
            });
        });
        Ok(())
    }

    /// Adds the least edge of each component that is certain of it, and numbers the components again.
    fn merge(&mut self) -> Result<()> {
        let doubts = self.doubts();
        let (space, components, outlooks) = (self.space, &self.components, &self.outlooks);
        let link_of = |point: u32| {
            let (Outlook { length, to, .. }, rows) = (outlooks[point as usize], &space.rows);
            let [weight, distance] = T::weight_and_distance(length);
            Link {
                weight,
                distance,
                points: if rows[point as usize] < rows[to as usize] {
                    [point, to]
                } else {
                    [to, point]
                },
            }
        };
        let tied = self.points_where(|point| {
            outlooks[point].to != NONE
                && outlooks[point].length == self.best_of(point)
                && !doubts[components[point] as usize]
        })?;
        let least: Vec<AtomicU64> = minima(self.sizes.len());
        let least_of = |point: u32| {
            (&least[components[point as usize] as usize], link_of(point).rows(&space.rows))
        };
        tied.par_iter().map(|&point| least_of(point)).for_each(|(least, rows)| least.lower(rows));
        let wins = |&point: &u32| matches!(least_of(point), (least, rows) if least.get() == rows);
        let chosen = host::compact(tied.len(), |at| wins(&tied[at]))?;
        let chosen =
            host_memory::collect(chosen.par_iter().map(|&at| link_of(tied[host_index(at)])));

        let mut sets = UnionFind::new(self.sizes.len());
        let joins = |link: &Link<T>| {
            sets.join(components[link.points[0] as usize], components[link.points[1] as usize])
        };
        self.links.extend(chosen.into_iter().filter(joins));
        let (mut numbers, mut sizes) = (
            host_memory::filled(NONE, self.sizes.len()),
            host_memory::room_for(self.sizes.len() / 2 + 1),
        );
        for (old, &size) in self.sizes.iter().enumerate() {
            let root = sets.find(number(old)) as usize;
            if numbers[root] == NONE {
                numbers[root] = number(sizes.len());
                sizes.push(0);
            }
            numbers[old] = numbers[root];
            sizes[numbers[old] as usize] += size;
        }
        self.sizes = sizes;
        self.components
            .par_iter_mut()
            .with_min_len(1 << 14)
            .for_each(|it| *it = numbers[*it as usize]);
        Ok(())
    }
}

pub(super) fn stalled() -> Error {
    Error::Device("a search found no point where there are some".into())
}

/// The tree's edges in their order, from each point's core distance and equally long list.
pub(super) async fn span<T: Real>(
    searcher: &mut Searcher<'_, T>,
    space: &Space<T>,
    (cores, lists): (&[T], &[Hit<T>]),
    threads: &Threads,
    monitor: &mut Monitor,
) -> Result<Vec<Link<T>>> {
    if space.len() < 2 {
        return Ok(Vec::new());
    }
    let mut rounds = threads.run(|| Rounds::new(space, cores, lists));
    while rounds.sizes.len() > 1 {
        threads.run(|| rounds.consult_lists());
        rounds.resolve(searcher, threads, monitor).await?;
        let before = rounds.links.len();
        threads.run(|| rounds.merge())?;
        if rounds.links.len() == before {
            return Err(stalled());
        }
        monitor.advance((rounds.links.len() - before) as u64, None)?;
    }
    let mut links = rounds.links;
    let compare = |a: &Link<T>, b: &Link<T>| {
        a.length().cmp(&b.length()).then_with(|| a.rows(&space.rows).cmp(&b.rows(&space.rows)))
    };
    threads.run(|| links.par_sort_unstable_by(compare));
    Ok(links)
}
