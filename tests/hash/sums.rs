//! Sums are exact, whatever the order and the range of their terms.

use num_bigint::BigInt;
use num_traits::Float;
use rand::Rng;
use rand::seq::SliceRandom;
use tilewise::Device;
use tilewise::device::DeviceArray;
use tilewise::hash::Number;
use tilewise::hash::arrays::{GroupBy, Max, Mean, Min, Sum, Variance};

use crate::harness::{Setup, assert_says, tests};
use crate::tables::random;

tests! {
    on Setup::ALL => [
        float_sums_are_the_nearest_to_the_exact_ones_in_any_order,
        cancellation_ties_and_specials_come_out_right,
        integer_sums_never_wrap,
        variance_and_mean_survive_extreme_values,
        extremes_order_every_float_and_wide_integers,
    ];
}

fn sum_of<V: Number>(device: &Device, values: &[V]) -> tilewise::Result<V::Sum> {
    Ok(GroupBy::new(&vec![0_u32; values.len()]).run(device, Sum(values))?.1[0])
}

/// By way of its decimal digits, which the standard library rounds correctly.
fn exact_sum(values: impl Iterator<Item = f64>) -> f64 {
    let units = values.map(|value| {
        let (mantissa, exponent, sign) = value.integer_decode();
        (BigInt::from(mantissa) * sign) << (exponent + 1075)
    });
    format!("{}e-1075", units.sum::<BigInt>() * BigInt::from(5).pow(1075)).parse().unwrap()
}

fn float_sums_are_the_nearest_to_the_exact_ones_in_any_order(setup: Setup) {
    let (device, mut random) = (setup.device(), random(3));
    // Each is a range of exponent fields, for f64 and for f32, and a number of groups.
    for (doubles, singles, groups) in [
        (1020..1024, 125..128, 3),
        (0..2047, 0..255, 40),
        (0..3, 0..3, 5),
        (2040..2047, 250..255, 9),
        (1000..1070, 100..150, 900),
    ] {
        let mut row = |_| {
            let double = random.random::<u64>() & !(0x7ff << 52)
                | random.random_range::<u64, _>(doubles.clone()) << 52;
            let single = random.random::<u32>() & !(0xff << 23)
                | random.random_range::<u32, _>(singles.clone()) << 23;
            (random.random_range(0..groups), (f64::from_bits(double), f32::from_bits(single)))
        };
        let mut rows: Vec<(u32, (f64, f32))> = (0..2000).map(&mut row).collect();
        let expected = |key| {
            let group = rows.iter().filter(move |row| row.0 == key);
            (
                exact_sum(group.clone().map(|row| row.1.0)),
                exact_sum(group.map(|row| row.1.1.into())),
            )
        };
        let expected: Vec<_> = (0..groups).map(expected).collect();
        for _ in 0..2 {
            let (keys, (doubles, singles)): (Vec<u32>, (Vec<f64>, Vec<f32>)) =
                rows.iter().copied().unzip();
            let singles = DeviceArray::from_slice(device, &singles).unwrap();
            let (keys, (doubles, singles)) =
                GroupBy::new(&keys).run(device, (Sum(&doubles), Sum(&singles))).unwrap();
            for (at, key) in keys.into_iter().enumerate() {
                let (double, single) = expected[key as usize];
                assert_eq!(
                    [doubles[at], singles[at]].map(f64::to_bits),
                    [double, single].map(f64::to_bits)
                );
            }
            rows.shuffle(&mut random);
        }
    }
}

fn cancellation_ties_and_specials_come_out_right(setup: Setup) {
    let (inf, half_step) = (f64::INFINITY, f64::EPSILON / 2.0);
    let cases: [(&[f64], f64); 12] = [
        (&[1e30, 1.0, -1e30], 1.0),
        (&[f64::MAX, f64::MAX, -f64::MAX], f64::MAX),
        (&[-f64::MAX, -f64::MAX], -inf),
        (&[1.0, half_step], 1.0),
        (&[1.0 + f64::EPSILON, half_step], 1.0 + 2.0 * f64::EPSILON),
        (&[-1.0, -half_step, -5e-324], -1.0 - f64::EPSILON),
        (&[2.0 - f64::EPSILON, half_step], 2.0),
        (&[0.0, -0.0], 0.0),
        (&[inf, 1.0], inf),
        (&[-inf, -inf], -inf),
        (&[inf, -inf], f64::NAN),
        (&[1.0, -f64::NAN], f64::NAN),
    ];
    let rows = (0_u32..)
        .zip(cases)
        .flat_map(|(key, (values, _))| values.iter().map(move |&value| (key, value)));
    let (keys, values): (Vec<_>, Vec<_>) = rows.unzip();
    let (_, together) = GroupBy::new(&keys).run(setup.device(), Sum(&values)).unwrap();
    for ((values, expected), together) in cases.into_iter().zip(together) {
        let alone = sum_of(setup.device(), values).unwrap();
        assert_eq!([alone.to_bits(), together.to_bits()], [expected.to_bits(); 2], "{values:?}");
    }
    assert_eq!(sum_of(setup.device(), &[1e30_f32, 1.0, -1e30, f32::NEG_INFINITY]).unwrap(), -inf);
}

fn integer_sums_never_wrap(setup: Setup) {
    let device = setup.device();
    assert_says(
        sum_of(device, &[i64::MAX, i64::MAX]).unwrap_err(),
        &["sum", "does not fit", "64 bits"],
    );
    assert!(sum_of(device, &[i64::MIN, -1]).is_err() && sum_of(device, &[u64::MAX, 1]).is_err());
    assert_eq!(
        sum_of(device, &[i64::MAX, i64::MAX, i64::MIN, i64::MIN, i64::MIN, 2]).unwrap(),
        i64::MIN
    );
    assert_eq!(sum_of(device, &[u64::MAX - 1, 1]).unwrap(), u64::MAX);
    assert_eq!(sum_of(device, &[u32::MAX; 3000]).unwrap(), 3000 * u64::from(u32::MAX));
    assert_eq!(sum_of(device, &[i32::MIN; 3000]).unwrap(), 3000 * i64::from(i32::MIN));
}

fn variance_and_mean_survive_extreme_values(setup: Setup) {
    let keys = [0_u32, 0, 0, 1, 1, 2, 2];
    let floats = [1e15 + 1.0, 1e15 + 2.0, 1e15 + 6.0, f64::MAX, f64::MAX, 1.0, f64::INFINITY];
    let integers = [u64::MAX, u64::MAX - 1, u64::MAX - 5, 0, 1 << 33, 7, 7];
    let wanted = (Mean(&floats), Variance(&floats), Variance(&integers));
    let (_, (means, variances, of_integers)) =
        GroupBy::new(&keys).run(setup.device(), wanted).unwrap();
    assert_eq!(means, [1e15 + 3.0, f64::MAX, f64::INFINITY]);
    assert!(variances[..2] == [7.0, 0.0] && variances[2].is_nan());
    assert_eq!(of_integers, [7.0, 2_f64.powi(65), 0.0]);
}

fn extremes_order_every_float_and_wide_integers(setup: Setup) {
    // Ascending. A greater high word comes with a lesser low one.
    let floats = [f64::NEG_INFINITY, -1.1, -5e-324, -0.0, 0.0, 0.1, 1.0, f64::INFINITY, -f64::NAN];
    let singles = [f32::NEG_INFINITY, -1.1, -1e-45, -0.0, 0.0, 0.1, 1.0, f32::INFINITY, -f32::NAN];
    let integers =
        [i64::MIN, -1 << 32, -1, 0, 0xffff_ffff, 1 << 32, (2 << 32) - 1, 1 << 62, i64::MAX];
    let pairs: Vec<_> = (0..9).flat_map(|a| (0..9).map(move |b| [a, b])).collect();
    // The two rows of a group are in different tiles of the tiny device.
    let rows: Vec<(u32, usize)> = [0, 1]
        .iter()
        .flat_map(|&side| (0..).zip(&pairs).flat_map(move |(key, pair)| [(key, pair[side]); 5]))
        .collect();
    let keys: Vec<_> = rows.iter().map(|row| row.0).collect();
    let f: Vec<_> = rows.iter().map(|row| floats[row.1]).collect();
    let s: Vec<_> = rows.iter().map(|row| singles[row.1]).collect();
    let i: Vec<_> = rows.iter().map(|row| integers[row.1]).collect();
    let wanted = ((Min(&f), Min(&s), Min(&i)), (Max(&f), Max(&s), Max(&i)));
    let (_, (least, greatest)) = GroupBy::new(&keys).run(setup.device(), wanted).unwrap();
    for (at, [a, b]) in pairs.into_iter().enumerate() {
        for (found, place) in [(&least, a.min(b)), (&greatest, a.max(b))] {
            let expected = (floats[place], singles[place], integers[place]);
            assert_eq!(
                format!("{:?}", (found.0[at], found.1[at], found.2[at])),
                format!("{expected:?}")
            );
        }
    }
}
