//! The tile planner.

use proptest::prelude::*;
use tilewise::Error;
use tilewise::internals::{Limits, Tiling, grid};

use crate::harness::{check, tests};

tests! {
    plain: [
        tiles_cover_up_to_2_to_the_40_items_within_32_bits,
        small_ranges_are_covered_exactly,
        a_grid_holds_every_workgroup_or_is_refused,
    ];
}

/// Numbers of every magnitude up to 2^`bits`, often right beside a power of two.
fn sizes(bits: u32) -> impl Strategy<Value = u64> {
    (0..=bits).prop_flat_map(|bits| {
        let power = 1_u64 << bits;
        prop_oneof![0..=power, power - 1..=power + 1]
    })
}

fn tiles_cover_up_to_2_to_the_40_items_within_32_bits() {
    let inputs = (sizes(40), sizes(20), sizes(36), sizes(40), any::<bool>(), any::<u64>());
    check(20_000, inputs, |(items, item_bytes, buffer_bytes, cap, balance, pick)| {
        let item_bytes = item_bytes.max(1);
        let tiling = match Tiling::new(
            "an item",
            items,
            item_bytes,
            &Limits { buffer_bytes, ..Limits::BASELINE },
        ) {
            Ok(tiling) => tiling.at_most(cap),
            Err(error) => {
                return assert!(item_bytes > buffer_bytes && matches!(error, Error::Limit { .. }));
            }
        };
        let (count, tiling) = (tiling.count(), if balance { tiling.balanced() } else { tiling });
        assert_eq!((tiling.count(), count == 0), (count, items == 0));
        assert_eq!(
            (tiling.tile(0).start, tiling.tile(count).start, tiling.tile(count).len),
            (0, items, 0)
        );
        for index in
            [0, pick % count.max(1), count.saturating_sub(1)].into_iter().filter(|_| count > 0)
        {
            let (tile, len) = (tiling.tile(index), u64::from(tiling.tile(index).len));
            assert_eq!(tile.start + len, tiling.tile(index + 1).start);
            assert!((1..=cap.max(1)).contains(&len));
            assert!(len * item_bytes <= buffer_bytes.min(u32::MAX.into()));
        }
    });
}

fn small_ranges_are_covered_exactly() {
    for (items, per_tile) in
        (0..40_usize).flat_map(|items| (1..12).map(move |per_tile| (items, per_tile)))
    {
        let all: Vec<_> = (0..items).collect();
        let tiles = Tiling::by_length(items as u64, per_tile as u64).tiles();
        assert!(tiles.map(|tile| &all[tile.range()]).eq(all.chunks(per_tile)));
    }
}

fn a_grid_holds_every_workgroup_or_is_refused() {
    check(5000, (sizes(34), prop_oneof![Just(65_535), 1..100_u32]), |(workgroups, grid_width)| {
        match grid(workgroups, &Limits { grid_width, ..Limits::BASELINE }) {
            Ok([width, height]) => {
                assert!(width <= grid_width && height <= 65_535);
                let spare = (u64::from(width) * u64::from(height)).checked_sub(workgroups).unwrap();
                assert!(spare < height.into());
            }
            Err(_) => assert!(workgroups > u64::from(grid_width) * 65_535),
        }
    });
}
