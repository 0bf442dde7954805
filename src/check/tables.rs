//! The cases of sets, maps, group-by and join, on keys and values of every width.

use super::cases::{Checksum, bits};
use crate::device::DeviceArray;
use crate::hash::arrays::{self, Count, First, GroupBy, Last, Max, Min, Sum, Variance};
use crate::hash::{Combine, JoinKind};
use crate::{Device, HashMap, HashSet, Result};

const ROWS: u32 = 6000;

/// Keys that repeat, and that differ in each of their words.
fn keys(column: u32, distinct: u32) -> Vec<u64> {
    (0..ROWS)
        .map(|row| u64::from(bits(column, row) % distinct).wrapping_mul(0x9e37_79b9_7f4a_7c15))
        .collect()
}

fn words(column: u32, distinct: u32) -> Vec<u32> {
    (0..ROWS).map(|row| bits(0, bits(column, row) % distinct)).collect()
}

fn sorted<T: Ord>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    values
}

pub(super) async fn sets(device: &Device) -> Result<u32> {
    let (mut set, mut checksum) = (HashSet::new_async(device).await?, Checksum::default());
    checksum.add(set.insert_and_mark_async(&words(1, 5000)).await?.into_iter().map(u8::from));
    checksum.add([set.erase_async(&words(2, 900)).await?]);
    checksum.add(set.contains_async(&words(3, 9000)).await?.into_iter().map(u8::from));
    checksum.add(sorted(set.retrieve_all_async().await?));
    Ok(checksum.finish())
}

pub(super) async fn maps(device: &Device) -> Result<u32> {
    let (mut map, mut checksum) = (HashMap::new_async(device).await?, Checksum::default());
    checksum.add([map.insert_or_assign_async(&keys(1, 5000), &keys(2, ROWS)).await?]);
    checksum
        .add([map.insert_or_combine_async(&keys(3, 7000), &keys(4, ROWS), Combine::Max).await?]);
    checksum.add([map.erase_async(&keys(5, 900)).await?]);
    let (found_keys, values) = map.retrieve_all_async().await?;
    checksum.add(sorted(found_keys.into_iter().zip(values).map(<[u64; 2]>::from)));

    let wide =
        |column| Vec::from_iter(words(column, 4000).into_iter().map(|it| [7, it, !it, it >> 3]));
    let mut map = HashMap::new_async(device).await?;
    checksum.add([map.insert_async(&wide(6), &words(7, ROWS)).await?]);
    checksum.add(map.find_async(&wide(8)).await?.0);
    Ok(checksum.finish())
}

pub(super) async fn groups(device: &Device) -> Result<u32> {
    let mut checksum = Checksum::default();
    let unsigned = words(2, ROWS);
    let signed = Vec::from_iter(unsigned.iter().map(|it| i64::from(it.cast_signed()) << 17));
    let singles =
        Vec::from_iter(unsigned.iter().map(|it| f32::from_bits(it & 0x87ff_ffff | 0x3800_0000)));
    let doubles = Vec::from_iter(singles.iter().map(|&it| f64::from(it) / 3.0));
    let sums = (Sum(&unsigned), Sum(&singles), Variance(&signed), Variance(&doubles));
    let extremes = (Min(&unsigned), Max(&singles), First(&signed), Last(&doubles));
    let few = words(1, 300);
    let (found, (counts, sums, extremes)) =
        GroupBy::new(&few).run_async(device, (Count, sums, extremes)).await?;
    checksum.add(found.into_iter().chain(extremes.0));
    checksum.add(counts.into_iter().chain(sums.0));
    checksum.add(extremes.1);
    checksum.add([sums.1, sums.2, sums.3, extremes.3].concat());
    checksum.add(extremes.2);

    // The device itself surveys the exponents of floats that lie on it.
    let singles = DeviceArray::from_slice_async(device, &singles).await?;
    let on_device = DeviceArray::from_slice_async(device, &doubles).await?;
    let (_, sums) = GroupBy::new(&few).run_async(device, (Sum(&singles), Sum(&on_device))).await?;
    checksum.add([sums.0, sums.1].concat());

    // Float keys on the device, which has to make their zeros and their NaNs one each.
    let odd = [0.0, -0.0, f64::from_bits(0x7ff8_0000_0000_0001), f64::from_bits(u64::MAX)];
    let floats = DeviceArray::from_slice_async(device, &[&odd, &doubles[..]].concat()).await?;
    checksum.add(arrays::factorize_async(device, &floats).await?.0.to_vec_async().await?);
    Ok(checksum.finish())
}

pub(super) async fn join(device: &Device) -> Result<u32> {
    let pairs = arrays::join_async(device, &keys(1, 7000), &keys(2, 5000), JoinKind::Full).await?;
    let ((left, right), mut checksum) =
        (pairs.slice_async(0..pairs.len()).await?, Checksum::default());
    checksum.add([left, right].concat());
    Ok(checksum.finish())
}
