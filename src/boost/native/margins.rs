//! The steps over a table's margins on the host: adding trees, and judging them.

use ndarray::ArrayViewMut2;
use rayon::prelude::*;

use super::{NativeBackend, add_counts};
use crate::Result;
use crate::arithmetic::{Float, exp, float, flushed, log};
use crate::boost::encoding::matrix::Bins;
use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::backend::{Later, MarginSteps};
use crate::boost::grow::copy_margins;
use crate::boost::grow::node::Node;
use crate::boost::grow::routes::find_leaves;
use crate::boost::job::Job;
use crate::boost::job::labels::class_index;
use crate::boost::job::table::Table;
use crate::boost::loss::metric::{EvalMetric, LossTally};
use crate::boost::loss::quantize::EXPONENTS;
use crate::boost::loss::rank;
use crate::device::tiles::Tile;
use crate::host_memory::Store;
use crate::vectors::vectorised;

impl MarginSteps for NativeBackend<'_> {
    /// So many stay in cache.
    fn node_capacity(&self) -> usize {
        1 << 12
    }

    async fn start_margins(&mut self, table: usize) -> Result<()> {
        let (rows, constants) = (&self.job.tables[table], &self.job.base_margins);
        let start =
            |it: &mut Margins| it.values.copy_from_slice(&rows.first_margins(it.tile, constants));
        self.threads.run(|| self.margins[table].par_iter_mut().for_each(start));
        Ok(())
    }

    async fn add_trees(&mut self, table: usize, nodes: &[Node], _count: u32) -> Result<()> {
        let (bins, shards) = (self.job.tables[table].bins(), &mut self.margins[table]);
        self.threads.run(|| shards.par_iter_mut().for_each(|shard| shard.add_trees(bins, nodes)));
        Ok(())
    }

    async fn normalize(&mut self, table: usize) -> Result<()> {
        let shards = &mut self.margins[table];
        self.threads.run(|| shards.par_iter_mut().for_each(Margins::normalize));
        Ok(())
    }

    async fn measure(&mut self, table: usize, metric: EvalMetric) -> Result<Later<u64>> {
        let tallies = self.margins[table]
            .par_iter()
            .map(|it| it.tally(self.job, &self.job.tables[table], metric));
        Ok(Later::Here(self.threads.run(|| tallies.reduce(|| [0; EXPONENTS], add_counts)).into()))
    }

    async fn read_margins(&mut self, table: usize, mut all: ArrayViewMut2<'_, f32>) -> Result<()> {
        self.margins[table]
            .iter()
            .for_each(|shard| copy_margins(&shard.values, shard.tile, &mut all));
        Ok(())
    }
}

/// The margins of a range of a table's rows, which one thread works on at a time.
pub(super) struct Margins {
    pub tile: Tile,
    /// All rows of output 0, then all of output 1, and so on.
    pub values: Store<f32>,
    /// Empty unless the outputs are those of a softmax.
    normalizers: Store<f32>,
}

/// Of the leaf that a row of the table reaches from `root`.
fn leaf_value(bins: Bins<'_>, row: usize, nodes: &[Node], root: usize) -> f32 {
    let mut node = &nodes[root];
    while node.left != 0 {
        let bin = bins.strided(node.column as usize, row..row + 1).0[0];
        node = &nodes[node.left as usize + usize::from(!node.goes_left(bin.into()))];
    }
    node.value
}

impl Margins {
    /// Those of each of a table's tiles, at the start.
    pub fn all(job: &Job<'_>, table: &Table<'_>, tiles: &[Tile]) -> Result<Vec<Self>> {
        let parts = |per_row: usize| {
            table
                .spill_budget()
                .zeroed_parts("margins", tiles.iter().map(|it| it.len as usize * per_row))
        };
        let start = |(&tile, mut values, normalizers): (_, Store<f32>, _)| {
            values.copy_from_slice(&table.first_margins(tile, &job.base_margins));
            Self { tile, values, normalizers }
        };
        let parts = (tiles, parts(job.outputs as usize)?, parts((job.joint_outputs() > 1).into())?);
        Ok(parts.into_par_iter().map(start).collect())
    }

    pub fn of(&self, output: u32) -> &[f32] {
        &self.values[output as usize * self.tile.len as usize..][..self.tile.len as usize]
    }

    pub fn of_mut(&mut self, output: u32) -> &mut [f32] {
        &mut self.values[output as usize * self.tile.len as usize..][..self.tile.len as usize]
    }

    pub fn normalizers(&self) -> Option<&[f32]> {
        Some(&self.normalizers[..]).filter(|it| !it.is_empty())
    }

    /// The log of the sum of the exponentials of each row's margins.
    pub fn normalize(&mut self) {
        let Self { values, normalizers: highest, .. } = self;
        let (mut sums, outputs) =
            (vec![Float::ZERO; highest.len()], values.chunks(highest.len().max(1)));
        if sums.is_empty() {
            return;
        }
        highest.fill(f32::MIN);
        vectorised!({
            for margins in outputs.clone() {
                highest
                    .iter_mut()
                    .zip(margins)
                    .for_each(|(it, &margin)| *it = it.max(flushed(margin)));
            }
            for margins in outputs {
                for ((sum, &margin), &highest) in sums.iter_mut().zip(margins).zip(&**highest) {
                    *sum = *sum + exp(float(margin) - highest);
                }
            }
            for (highest, &sum) in highest.iter_mut().zip(&sums) {
                *highest = (log(sum) + *highest).get();
            }
        });
    }

    /// As `convert::to_nodes` lays them out.
    pub fn add_trees(&mut self, bins: TableBins<'_>, nodes: &[Node]) {
        let (mut root, rows) = (0, self.tile.range());
        while let Some(node) = nodes.get(root) {
            let margins = self.of_mut(node.slot).iter_mut();
            let add = |(margin, value): (&mut f32, f32)| *margin = (float(*margin) + value).get();
            match bins {
                TableBins::Dense(bins) => {
                    margins
                        .zip(rows.clone().map(|row| leaf_value(bins, row, nodes, root)))
                        .for_each(add);
                }
                TableBins::Sparse(bins) => {
                    let mut places = vec![0; rows.len()];
                    find_leaves((bins, rows.clone()), nodes, root, &mut places);
                    margins
                        .zip(places.iter().map(|&leaf| nodes[leaf as usize].value))
                        .for_each(add);
                }
            }
            root = node.forward as usize;
        }
    }

    pub fn tally(&self, job: &Job<'_>, table: &Table<'_>, metric: EvalMetric) -> LossTally {
        let (mut tally, rows, link) = ([0; _], self.tile.range(), job.settings.objective.link());
        if let EvalMetric::Ndcg(top) | EvalMetric::Map(top) = metric {
            let score =
                if metric == EvalMetric::Map(top) { rank::average_precision } else { rank::ndcg };
            for query in table.queries_in(rows.clone()) {
                let margins = &self.values[query.start - rows.start..query.end - rows.start];
                let term = score(margins, &table.labels[query.clone()], top);
                let term = rank::weighed(term, table.weights().map(|it| &it[query.clone()]));
                metric.tally(&mut tally, term, table.weight(query.start));
            }
            return tally;
        }
        if self.normalizers.is_empty() {
            for (output, metric) in job.terms_of(metric) {
                let labels = &table.labels_at(table.label_column(output) as usize)[rows.clone()];
                for ((&margin, &label), row) in self.of(output).iter().zip(labels).zip(rows.clone())
                {
                    metric.tally(&mut tally, metric.term(link, margin, label), table.weight(row));
                }
            }
            return tally;
        }
        for (row, &label) in table.labels[rows.clone()].iter().enumerate() {
            let margins = || self.values[row..].iter().step_by(rows.len()).map(|&it| float(it));
            let own = || float(self.values[class_index(label) * rows.len() + row]);
            let term = match metric {
                EvalMetric::LogLoss => (float(self.normalizers[row]) - own()).get(),
                // The first of equals wins.
                _ => f32::from(
                    margins().take(class_index(label)).all(|it| it < own())
                        && margins().all(|it| it <= own()),
                ),
            };
            metric.tally(&mut tally, term, table.weight(rows.start + row));
        }
        tally
    }
}
