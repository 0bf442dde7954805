//! The page about a clustering.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use indicatif::HumanCount;
use maud::{Markup, html};
use tilewise::TableFile;
use tilewise::cluster::Clustering;

use super::chart::{self, Bar, GREY};
use super::{condensed, fact, name_of, section};
use crate::plot;
use crate::points::Input;

const CLUSTERS: usize = 25;

pub fn write(
    path: &Path,
    table: &TableFile,
    (input, places): (&Input, &[Option<[f64; 2]>]),
    clustering: &Clustering,
) -> anyhow::Result<()> {
    let (labels, mut sizes) = (clustering.labels(), vec![0_u64; clustering.clusters()]);
    labels.iter().filter_map(|&it| usize::try_from(it).ok()).for_each(|label| sizes[label] += 1);
    let noise = labels.iter().filter(|&&it| it == Clustering::NOISE).count() as u64;
    let mut facts = vec![
        fact("rows", HumanCount(labels.len() as u64)),
        fact("dimensions", input.points.dims()),
        fact("clusters", HumanCount(sizes.len() as u64)),
        fact("noise", format!("{:.1}%", 100.0 * noise as f64 / labels.len().max(1) as f64)),
    ];
    if let left_out @ 1.. = labels.len() as u64 - noise - sizes.iter().sum::<u64>() {
        facts.push(fact("rows with a missing or infinite value", HumanCount(left_out)));
    }
    let sections = html! {
        (scatter(input, places, clustering)?)
        (condensed::draw(clustering))
        (largest(&sizes, noise))
    };
    Ok(super::write(path, &format!("The clusters of {}", name_of(table)), &facts, sections)?)
}

fn scatter(
    input: &Input,
    places: &[Option<[f64; 2]>],
    clustering: &Clustering,
) -> std::io::Result<Markup> {
    let mut png = Vec::new();
    plot::write(places, clustering.labels(), &mut png)?;
    let axes = match (&input.columns[..], input.points.dims()) {
        ([across, upward], 2) => format!("{across} runs across and {upward} upward"),
        (_, 3..) => {
            let shown = input.columns[..input.columns.len().min(8)].join(", ");
            let more = if input.columns.len() > 8 { " and the others" } else { "" };
            format!(
                "This is a UMAP of {shown}{more}. It keeps neighbours together, but its axes and its longer distances mean nothing"
            )
        }
        (columns, _) => format!("The axes are those of {}", columns.join(", ")),
    };
    let source = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png));
    let picture = html! { img src=(source) alt="The rows, with a colour for each cluster"; };
    Ok(section("Scatter", &format!("{axes}. Noise is grey."), picture))
}

fn largest(sizes: &[u64], noise: u64) -> Markup {
    let bar = |name: String, rows: u64, colour: String| Bar {
        name,
        value: rows as f64,
        label: HumanCount(rows).to_string(),
        colour,
    };
    let order = chart::largest(&Vec::from_iter(sizes.iter().map(|&it| it as f64)), CLUSTERS);
    let cluster = |label: usize| {
        bar(format!("cluster {label}"), sizes[label], plot::css_colour(label as i64))
    };
    let mut bars: Vec<_> = order.into_iter().map(cluster).collect();
    bars.push(bar("noise".into(), noise, GREY.into()));
    let which = if sizes.len() > CLUSTERS { "the largest clusters" } else { "each cluster" };
    section(
        "Sizes",
        &format!("The rows in {which}."),
        chart::bars("The size of each cluster", &bars),
    )
}
