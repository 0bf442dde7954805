//! The settings of a job, and the panel that edits them.

use eframe::egui::{ComboBox, DragValue, Grid, ScrollArea, Ui};
use tilewise::TableFile;
use tilewise::device::DeviceChoice;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Train,
    Cluster,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    is_numeric: bool,
    pub is_feature: bool,
    pub is_coordinate: bool,
}

#[derive(Clone)]
pub struct Form {
    pub kind: Kind,
    pub columns: Vec<Column>,
    /// A place in `columns`.
    pub target: usize,
    pub rounds: u32,
    pub depth: u32,
    pub min_cluster_size: usize,
    pub min_samples: usize,
    pub device: DeviceChoice,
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
            rounds: 100,
            depth: 6,
            min_cluster_size: (table.rows() / 200).max(10).try_into().unwrap_or(usize::MAX),
            min_samples: 10,
            device: DeviceChoice::Auto,
        }
    }

    pub fn show(&mut self, ui: &mut Ui) {
        ui.horizontal(|ui| {
            ui.radio_value(&mut self.kind, Kind::Train, "Boosting");
            ui.radio_value(&mut self.kind, Kind::Cluster, "HDBSCAN");
        });
        ui.separator();
        Grid::new("settings").spacing([12.0, 8.0]).show(ui, |ui| self.show_settings(ui));
        ui.separator();
        ui.label(if self.kind == Kind::Train { "Features" } else { "Coordinates" });
        let is_offered = |&place: &usize| match self.kind {
            Kind::Train => place != self.target,
            Kind::Cluster => self.columns[place].is_numeric,
        };
        let offered: Vec<_> = (0..self.columns.len()).filter(is_offered).collect();
        let height = ui.spacing().interact_size.y;
        let area = ScrollArea::vertical().max_height(260.0).auto_shrink([false, true]);
        area.show_rows(ui, height, offered.len(), |ui, rows| {
            for &place in &offered[rows] {
                let Column { name, is_feature, is_coordinate, .. } = &mut self.columns[place];
                ui.checkbox(
                    if self.kind == Kind::Train { is_feature } else { is_coordinate },
                    &*name,
                );
            }
        });
    }

    fn show_settings(&mut self, ui: &mut Ui) {
        let number = |ui: &mut Ui, name: &str, value: DragValue<'_>| {
            let label = ui.label(name);
            ui.add(value).labelled_by(label.id);
            ui.end_row();
        };
        if self.kind == Kind::Train {
            let (label, count) = (ui.label("Target"), self.columns.len());
            let name = |place: usize| &self.columns[place].name;
            let list = ComboBox::from_id_salt("target").truncate();
            list.show_index(ui, &mut self.target, count, name).labelled_by(label.id);
            ui.end_row();
            number(ui, "Rounds", DragValue::new(&mut self.rounds).range(1..=1_000_000));
            number(ui, "Depth", DragValue::new(&mut self.depth).range(1..=16));
        } else {
            number(ui, "Least cluster size", DragValue::new(&mut self.min_cluster_size));
            number(ui, "Least samples", DragValue::new(&mut self.min_samples));
        }
        ui.label("Device");
        ui.horizontal(|ui| {
            ui.selectable_value(&mut self.device, DeviceChoice::Auto, "Best");
            ui.selectable_value(&mut self.device, DeviceChoice::Gpu, "GPU");
            ui.selectable_value(&mut self.device, DeviceChoice::Cpu, "CPU");
        });
        ui.end_row();
    }
}
