//! Clusters penguins by their bills, and places a new one.

use tilewise::cluster::Points;
use tilewise::ndarray::array;
use tilewise::{Device, Hdbscan, TableFile};

fn main() -> tilewise::Result<()> {
    let device = Device::auto()?;
    let penguins = TableFile::open("examples/data/penguins.csv")?;
    let bills = Points::from_table(&device, &penguins, ["bill_length_mm", "bill_depth_mm"])?;
    let clustering = Hdbscan::new(15).min_samples(5).fit(&device, &bills)?;

    for (label, medoid) in (0..).zip(clustering.medoids()) {
        let size = clustering.labels().iter().filter(|&&it| it == label).count();
        println!("Cluster {label} has {size} penguins, around the one in row {medoid}.");
    }
    let placed = clustering.predict(&device, array![[46.5, 14.5]])?;
    println!("A bill of 46.5 by 14.5 mm belongs to cluster {}.", placed.labels[0]);
    Ok(())
}
