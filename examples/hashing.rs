//! Finds the different keys among a million, and then the mean mass of each species of penguin.

use tilewise::arrow_array::cast::AsArray;
use tilewise::arrow_array::types::Float64Type;
use tilewise::{Aggregate, Device, GroupBy, HashSet, TableFile};

fn main() -> tilewise::Result<()> {
    let device = Device::auto()?;
    let squares: Vec<u64> = (0..1_000_000).map(|number| number * number % 1_000_000).collect();
    let mut endings = HashSet::new(&device)?;
    endings.insert(&squares)?;
    println!("A square can end in {} groups of six digits.", endings.len());

    let penguins = TableFile::open("examples/data/penguins.csv")?;
    let by_species = GroupBy::new(["species"]).aggregate(Aggregate::mean("body_mass_g"));
    for batch in by_species.run(&device, &penguins)? {
        let names = batch["species"].as_string::<i64>().iter().flatten();
        let masses = batch["mean_body_mass_g"].as_primitive::<Float64Type>().values();
        names.zip(masses).for_each(|(name, mass)| println!("{name:>10} {mass:.0} g"));
    }
    Ok(())
}
