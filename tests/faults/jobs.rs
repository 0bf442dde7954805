//! A small job of each kind, which must give one result or a clear error whatever befalls it.

use std::ops::ControlFlow;

use rand::Rng;
use tilewise::hash::JoinKind;
use tilewise::hash::arrays::{self, Count, GroupBy, Sum};
use tilewise::internals::{fail_allocation, leave_free};
use tilewise::ndarray::{Array1, Array2};
use tilewise::wgpu_31::share;
use tilewise::{Booster, Dataset, Device, Error, HashMap, Hdbscan, Objective, Result};

use crate::harness::{Setup, tests};
use crate::tables::{Mixed, random};

tests! {
    on &[Setup::Native] => [a_growing_table_fits_the_budget_that_its_refusal_names];
    on &[Setup::Native, Setup::Tuned] => [
        every_budget_of_a_sweep_gives_the_same_results,
        a_refused_allocation_gives_the_result_or_an_error,
        threads_take_turns_under_a_budget,
        sixteen_mebibytes_serve_100_columns_of_any_length,
    ];
    on &[Setup::Tuned] => [
        without_a_budget_a_job_finds_what_is_free,
        a_device_destroyed_in_any_job_is_an_error,
        histograms_of_deep_trees_on_thousands_of_columns_obey_the_budget,
    ];
}

/// Given a size, it gives all of its result as text.
type Job = fn(&Device, usize) -> Result<String>;

const JOBS: [(&str, Job); 4] =
    [("boosting", boosting), ("group-by", group_by), ("join", join), ("HDBSCAN", clustering)];

fn boosting(device: &Device, size: usize) -> Result<String> {
    let table = Mixed::new(200 * size, Objective::Mae);
    let data = table.dataset();
    let booster = Booster::new(Objective::Mae).rounds(2).depth(2).columns_by_tree(0.5);
    let fitted = booster.training(&data).validate_on("valid", &data).fit(device)?;
    let (model, x) = (&fitted.model, table.x.view());
    let (predictions, values) = (model.predict(device, x)?, model.shap_values(device, x)?);
    Ok(format!(
        "{} {:?} {:?} {:?}",
        model.to_json(),
        fitted.curves,
        predictions.as_slice(),
        values.as_slice()
    ))
}

fn keys(seed: u64, rows: usize) -> Vec<u64> {
    let mut random = random(seed);
    (0..rows).map(|_| random.random_range(0..rows as u64 / 2) << 31).collect()
}

fn group_by(device: &Device, size: usize) -> Result<String> {
    let (keys, values) =
        (keys(1, 1000 * size), Vec::from_iter((0..1000 * size).map(|row| (row as f32).sqrt())));
    Ok(format!("{:?}", GroupBy::new(&keys).run(device, (Count, Sum(&values)))?))
}

fn join(device: &Device, size: usize) -> Result<String> {
    let pairs = arrays::join(device, &keys(2, 700 * size), &keys(3, 500 * size), JoinKind::Full)?;
    Ok(format!("{:?}", pairs.slice(0..pairs.len())?))
}

fn clustering(device: &Device, size: usize) -> Result<String> {
    let mut random = random(4);
    let points = Array2::from_shape_fn((150 * size, 3), |(row, _)| {
        (row % 4) as f32 + random.random::<f32>()
    });
    let clustering = Hdbscan::new(10).min_samples(3).fit(device, points.view())?;
    Ok(format!("{:?} {:?}", clustering.labels(), clustering.tree().edges()))
}

fn map(device: &Device, size: usize) -> Result<String> {
    let (keys, mut map) = (keys(5, 1000 * size), HashMap::<u64, u64>::new(device)?);
    map.insert(&keys, &keys)?;
    Ok(format!("{} {:?}", map.len(), map.find(&keys)?))
}

fn every_budget_of_a_sweep_gives_the_same_results(setup: Setup) {
    let mut random = random(9);
    for (name, job) in JOBS {
        let (expected, mut budget, mut runs) = (job(setup.device(), 20).unwrap(), 1024, 0);
        // From the least budget, in random steps, to one that is some megabytes more.
        while runs < 6 {
            let device = setup.builder().memory(budget).build().unwrap();
            let outcome = job(&device, 20);
            assert!(device.peak_bytes() <= budget, "{name} in {budget} bytes");
            budget = match outcome {
                Err(Error::Budget { needed, .. }) if budget == 1024 => needed,
                outcome => {
                    assert!(outcome.unwrap() == expected, "{name} in {budget} bytes");
                    runs += 1;
                    budget + random.random_range(1..10_000) * 4_u64.pow(runs)
                }
            };
        }
    }
}

/// The table doubles several times.
fn a_growing_table_fits_the_budget_that_its_refusal_names(setup: Setup) {
    let within = |budget| map(&setup.builder().memory(budget).build().unwrap(), 200);
    let Err(Error::Budget { needed, .. }) = within(600_000) else { panic!("the map is larger") };
    assert!(within(needed).unwrap() == map(setup.device(), 200).unwrap());
}

fn a_refused_allocation_gives_the_result_or_an_error(setup: Setup) {
    let device = setup.builder().build().unwrap();
    for (name, job) in JOBS.into_iter().chain([("map", map as Job)]) {
        let expected = job(setup.device(), 1).unwrap();
        for nth in 1.. {
            // With no scratch or staging left over, the job allocates all that it needs.
            tilewise::internals::free_idle_memory(&device);
            fail_allocation(&device, nth);
            let outcome = job(&device, 1);
            let was_reached = fail_allocation(&device, 0) == 0;
            match outcome {
                Ok(found) => assert!(found == expected, "{name}, allocation {nth}"),
                Err(error) => {
                    assert!(
                        was_reached && error.to_string().contains("memory"),
                        "{name}, allocation {nth}: {error}"
                    );
                    assert!(job(&device, 1).unwrap() == expected, "{name}, after allocation {nth}");
                }
            }
            if !was_reached {
                assert!(nth > 1, "{name} allocates");
                break;
            }
        }
    }
    tilewise::internals::free_idle_memory(&device);
    assert_eq!(device.bytes_in_use(), 0);
}

fn without_a_budget_a_job_finds_what_is_free(setup: Setup) {
    for (name, job) in JOBS {
        let device = setup.builder().build().unwrap();
        leave_free(&device, 1_200_000);
        assert!(job(&device, 40).unwrap() == job(setup.device(), 40).unwrap(), "{name}");
    }
}

fn a_device_destroyed_in_any_job_is_an_error(setup: Setup) {
    for (name, job) in JOBS {
        let (device, queue) = crate::device::choice::application_device(setup);
        let doomed = share(Device::builder().memory(700_000), &device, &queue).unwrap();
        let doomed = doomed.with_progress(move |progress| {
            if progress.done > 0 {
                device.destroy();
            }
            ControlFlow::Continue(())
        });
        for _ in 0..2 {
            let error = job(&doomed, 40).unwrap_err();
            assert!(matches!(error, Error::DeviceLost(_)), "{name}: {error:?}");
        }
    }
}

fn threads_take_turns_under_a_budget(setup: Setup) {
    // Any one of the jobs would plan with all of it.
    let device = &setup
        .builder()
        .memory(if setup == Setup::Native { 200_000 } else { 700_000 })
        .build()
        .unwrap();
    std::thread::scope(|scope| {
        for (name, job) in JOBS.into_iter().chain(JOBS) {
            scope.spawn(move || {
                assert!(job(device, 10).unwrap() == job(setup.device(), 10).unwrap(), "{name}")
            });
        }
    });
}

/// Of `bins` values in each column.
fn table(rows: usize, columns: usize, bins: usize) -> Dataset {
    let x = Array2::from_shape_fn((rows, columns), |(row, column)| {
        u8::try_from(row / (1 + column % 7) % bins).unwrap()
    });
    Dataset::from_arrays(
        x.view(),
        Array1::from_shape_fn(rows, |row| (row % bins / 2) as f32).view(),
    )
    .unwrap()
}

fn sixteen_mebibytes_serve_100_columns_of_any_length(setup: Setup) {
    let device = setup.builder().memory(16 << 20).build().unwrap();
    // Neither the row state nor the bins would fit.
    let (data, booster) =
        (table(900_000, 100, 4), Booster::new(Objective::Mae).depth(12).rounds(1));
    let least = |data: &Dataset| match booster
        .training(data)
        .plan(&setup.builder().memory(1).build().unwrap())
    {
        Err(Error::Budget { needed, .. }) => needed,
        other => panic!("{other:?}"),
    };
    assert!(least(&data) < 4 << 20 && least(&data).abs_diff(least(&table(140_000, 100, 4))) < 2000);
    let model = booster.learning_rate(1.0).fit(&device, &data).unwrap();
    assert_eq!([1, 2].map(|value| model.predict_row(&[value; 100]).unwrap()), [[0.0], [1.0]]);
    assert!(device.peak_bytes() <= 16 << 20);
}

fn histograms_of_deep_trees_on_thousands_of_columns_obey_the_budget(setup: Setup) {
    // All of them at once would take 24 GB.
    let (data, booster) =
        (table(5000, 2897, 8), Booster::new(Objective::Squared).depth(12).rounds(1).l2(0.0));
    let device = setup.builder().memory(40 << 20).build().unwrap();
    let model = booster.learning_rate(1.0).fit(&device, &data).unwrap();
    assert_eq!(
        [1, 3, 5, 7].map(|value| model.predict_row(&[value; 2897]).unwrap()[0]),
        [0.0, 1.0, 2.0, 3.0]
    );
    assert!(device.peak_bytes() <= 40 << 20);
}
