//! The settings of a job, and the panel that edits them.

use eframe::egui::{ComboBox, DragValue, Grid, ScrollArea, Ui};
use tilewise::TableFile;
use tilewise::explore::{Coordinates, Experiment, TargetKind};

use crate::controls::choice;
use crate::jobs::Job;

const TARGET_KINDS: [(Option<TargetKind>, &str); 3] = [
    (None, "What suits"),
    (Some(TargetKind::Number), "A number"),
    (Some(TargetKind::Class), "A class"),
];
const SHARES: [(f64, &str); 4] =
    [(0.0, "No rows"), (0.1, "10% of rows"), (0.2, "20% of rows"), (0.3, "30% of rows")];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Train,
    Cluster,
}

struct Column {
    name: String,
    is_numeric: bool,
    is_feature: bool,
    is_coordinate: bool,
}

impl Column {
    fn tick(&mut self, kind: Kind) -> &mut bool {
        if kind == Kind::Train { &mut self.is_feature } else { &mut self.is_coordinate }
    }
}

pub struct Form {
    pub kind: Kind,
    columns: Vec<Column>,
    /// An index of `columns`.
    target: usize,
    predict: Option<TargetKind>,
    hold_out: f64,
    skip_missing_targets: bool,
    rounds: u32,
    depth: u32,
    standardize: bool,
    min_cluster_size: usize,
    min_samples: usize,
}

impl Form {
    /// The last column is the target, and the first two numeric ones are the coordinates.
    pub fn new(table: &TableFile) -> Self {
        let (schema, mut numeric) = (table.schema(), 0);
        let columns = schema.fields().iter().map(|field| {
            let is_numeric = field.data_type().is_numeric();
            numeric += u32::from(is_numeric);
            let is_coordinate = is_numeric && numeric <= 2;
            Column { name: field.name().clone(), is_numeric, is_feature: true, is_coordinate }
        });
        Self {
            kind: Kind::Train,
            columns: columns.collect(),
            target: schema.fields().len().saturating_sub(1),
            predict: None,
            hold_out: 0.2,
            skip_missing_targets: false,
            rounds: 100,
            depth: 6,
            standardize: false,
            min_cluster_size: (table.rows() / 200).max(10).try_into().unwrap_or(usize::MAX),
            min_samples: 10,
        }
    }

    /// Whether it offers the columns of `table`.
    pub fn suits(&self, table: &TableFile) -> bool {
        let schema = table.schema();
        let theirs = schema.fields().iter().map(|it| (it.name(), it.data_type().is_numeric()));
        theirs.eq(self.columns.iter().map(|it| (&it.name, it.is_numeric)))
    }

    pub fn job(&self) -> Job {
        let target = &self.columns[self.target].name;
        let names = |is_listed: &dyn Fn(&&Column) -> bool| {
            self.columns.iter().filter(is_listed).map(|it| it.name.clone()).collect()
        };
        match self.kind {
            Kind::Train => Job::Train(Experiment {
                predict: self.predict,
                ignore: names(&|it| !it.is_feature && it.name != *target),
                hold_out: self.hold_out,
                skip_missing_targets: self.skip_missing_targets,
                rounds: Some(self.rounds),
                depth: Some(self.depth),
                ..Experiment::new(target)
            }),
            Kind::Cluster => Job::Cluster(
                Coordinates {
                    columns: names(&|it| it.is_coordinate),
                    standardize: self.standardize,
                },
                tilewise::Hdbscan::new(self.min_cluster_size).min_samples(self.min_samples),
            ),
        }
    }

    pub fn show(&mut self, ui: &mut Ui) {
        ui.horizontal(|ui| {
            ui.radio_value(&mut self.kind, Kind::Train, "Boosting");
            ui.radio_value(&mut self.kind, Kind::Cluster, "HDBSCAN");
        });
        ui.separator();
        Grid::new("settings").spacing([12.0, 8.0]).show(ui, |ui| self.show_settings(ui));
        ui.add_space(4.0);
        match self.kind {
            Kind::Train => {
                ui.checkbox(&mut self.skip_missing_targets, "Leave out rows with no target")
            }
            Kind::Cluster => ui.checkbox(&mut self.standardize, "Standardise the columns"),
        };
        ui.separator();
        self.show_columns(ui);
    }

    fn show_settings(&mut self, ui: &mut Ui) {
        let number = |ui: &mut Ui, name: &str, value: DragValue<'_>| {
            let label = ui.label(name);
            ui.add(value).labelled_by(label.id);
            ui.end_row();
        };
        if self.kind == Kind::Cluster {
            let size = DragValue::new(&mut self.min_cluster_size).range(2..=u32::MAX);
            number(ui, "Smallest cluster", size);
            return number(ui, "Neighbours", DragValue::new(&mut self.min_samples).range(1..=1000));
        }
        let (label, count) = (ui.label("Target"), self.columns.len());
        let name = |index: usize| &self.columns[index].name;
        let list = ComboBox::from_id_salt("target").width(150.0).truncate();
        list.show_index(ui, &mut self.target, count, name).labelled_by(label.id);
        ui.end_row();
        choice(ui, "Predict", &mut self.predict, &TARGET_KINDS);
        ui.end_row();
        choice(ui, "Hold out", &mut self.hold_out, &SHARES);
        ui.end_row();
        number(ui, "Rounds", DragValue::new(&mut self.rounds).range(1..=1_000_000));
        number(ui, "Depth", DragValue::new(&mut self.depth).range(1..=16));
    }

    fn show_columns(&mut self, ui: &mut Ui) {
        let kind = self.kind;
        let is_offered = |&index: &usize| match kind {
            Kind::Train => index != self.target,
            Kind::Cluster => self.columns[index].is_numeric,
        };
        let offered: Vec<_> = (0..self.columns.len()).filter(is_offered).collect();
        ui.horizontal(|ui| {
            ui.label(if kind == Kind::Train { "Features" } else { "Coordinates" });
            for (text, is_ticked) in [("All", true), ("None", false)] {
                if ui.button(text).clicked() {
                    offered.iter().for_each(|&index| *self.columns[index].tick(kind) = is_ticked);
                }
            }
        });
        let height = ui.spacing().interact_size.y;
        let area = ScrollArea::vertical().min_scrolled_height(100.0).auto_shrink([false, true]);
        area.show_rows(ui, height, offered.len(), |ui, rows| {
            for &index in &offered[rows] {
                let name = self.columns[index].name.clone();
                ui.checkbox(self.columns[index].tick(kind), name);
            }
        });
    }
}
