//! What a fitted clustering can still do: new points, soft membership, medoids, and its file.

use tilewise::Hdbscan;
use tilewise::cluster::{Clustering, Metric};
use tilewise::ndarray::{Array2, array, s};

use super::brute_force::{Layout, distance, points};
use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [medoids_are_those_of_all_pairs, a_damaged_file_is_refused, format_version_one_opens];
    on Setup::ALL => [new_points_join_their_blobs, membership_puts_a_rows_own_cluster_first];
    on &[Setup::Native, Setup::Tuned] => [its_own_rows_are_predicted_as_fitted, a_saved_clustering_comes_back_whole, futures_can_be_sent];
}

fn new_points_join_their_blobs(setup: Setup) {
    for dims in [3, 16] {
        let all = points(Layout::Blobs, [770, dims], 1);
        let fitted =
            Hdbscan::new(20).min_samples(5).fit(setup.device(), all.slice(s![..700, ..])).unwrap();
        assert_eq!(fitted.clusters(), 7);
        let tilewise::cluster::Assignment { labels, probabilities, .. } =
            fitted.predict(setup.device(), all.slice(s![700.., ..])).unwrap();
        assert!(
            labels.into_iter().eq((0..70).map(|row| row % 7))
                && probabilities.iter().all(|it| (0.1..=1.0).contains(it))
        );
        let far = fitted.predict(setup.device(), Array2::from_elem((1, dims), -900.0)).unwrap();
        assert_eq!((far.labels, far.probabilities), (vec![-1], vec![0.0]));
        assert_says(fitted.predict(setup.device(), array![[1.0]]).unwrap_err(), &["1 dimensions"]);
    }
}

fn its_own_rows_are_predicted_as_fitted(setup: Setup) {
    for (layout, seed) in [(Layout::Scattered, 1), (Layout::Scattered, 2), (Layout::Duplicated, 3)]
    {
        let points = points(layout, [400, 2], seed);
        let settings = Hdbscan::new(4).min_samples(6).max_cluster_size(30);
        let fitted = settings.fit(setup.device(), points.view()).unwrap();
        let found = fitted.predict(setup.device(), points.view()).unwrap();
        assert!(fitted.clusters() > 5);
        assert!(found.labels == fitted.labels() && found.probabilities == fitted.probabilities());
        let shares = fitted.membership_vectors(setup.device()).unwrap();
        assert!(fitted.predict_membership(setup.device(), points.view()).unwrap() == shares);
        for (shares, &label) in shares.rows().into_iter().zip(fitted.labels()) {
            assert!(
                usize::try_from(label)
                    .ok()
                    .is_none_or(|own| shares.iter().all(|&it| it <= shares[own]))
            );
        }
    }
}

fn membership_puts_a_rows_own_cluster_first(setup: Setup) {
    // Clusters around 4.5, 34.5 and 104.5, and a stray between the last two.
    let at = |row: usize| if row == 30 { 75.0 } else { (row % 10 + [0, 30, 100][row / 10]) as f32 };
    let fitted = Hdbscan::new(5)
        .min_samples(3)
        .fit(setup.device(), Array2::from_shape_fn((31, 1), |(row, _)| at(row)))
        .unwrap();
    let soft = fitted.membership(setup.device(), 4).unwrap();
    assert_eq!(
        [0, 15, 30].map(|row| soft.clusters.row(row).to_vec()),
        [[0, 1, 2, -1], [1, 0, 2, -1], [2, 1, 0, -1]]
    );
    for (shares, score) in soft.shares.rows().into_iter().zip(fitted.outlier_scores()) {
        assert!(
            (shares.sum() + score - 1.0).abs() < 1e-5 && shares.iter().is_sorted_by(|a, b| a >= b)
        );
    }
    assert!(soft.shares[[15, 0]] > 0.9 && soft.shares[[30, 0]] < 2.0 * soft.shares[[30, 1]]);
}

fn medoids_are_those_of_all_pairs() {
    for (dims, metric) in [
        (2, Metric::Euclidean),
        (16, Metric::Euclidean),
        (3, Metric::Manhattan),
        (16, Metric::Cosine),
    ] {
        let points = points(Layout::Blobs, [700, dims], 2);
        let fitted =
            Hdbscan::new(20).metric(metric).fit(Setup::Native.device(), points.view()).unwrap();
        assert!(fitted.clusters() > 3);
        for (label, medoid) in (0..).zip(fitted.medoids()) {
            let members = || (0..700).filter(|&row| fitted.labels()[row] == label);
            let sum = |row| {
                members()
                    .map(|it| {
                        distance(points.row(row), points.row(it), metric)
                            * f64::from(fitted.probabilities()[it])
                    })
                    .sum::<f64>()
            };
            assert_eq!(
                members().min_by(|&a, &b| sum(a).total_cmp(&sum(b))).unwrap() as u64,
                medoid
            );
        }
    }
}

fn a_saved_clustering_comes_back_whole(setup: Setup) {
    let (mut points, folder) =
        (points(Layout::Islands, [300, 16], 3), tempfile::tempdir().unwrap());
    points[[4, 0]] = f32::NAN;
    let weights = Vec::from_iter((0..300).map(|row| f64::from(row % 3)));
    let fitted = Hdbscan::new(9)
        .min_samples(4)
        .alpha(1.5)
        .fit_weighted(setup.device(), points.view(), &weights)
        .unwrap();
    fitted.save(folder.path().join("saved")).unwrap();
    let loaded = Clustering::load(folder.path().join("saved")).unwrap();
    assert!(loaded.to_bytes() == fitted.to_bytes() && loaded.tree() == fitted.tree());
    assert_eq!((loaded.labels(), loaded.settings()), (fitted.labels(), fitted.settings()));
    // It is searched in the order of the device that made it.
    for device in [Setup::Native.device(), setup.device()] {
        assert_eq!(
            loaded.predict(device, points.view()).unwrap().labels,
            fitted.predict(setup.device(), points.view()).unwrap().labels
        );
    }
}

const VERSION_ONE: &[u8] = include_bytes!("../formats/clustering-1.bin");

fn format_version_one_opens() {
    let loaded = Clustering::from_bytes(VERSION_ONE).unwrap();
    assert_eq!(
        (loaded.labels(), loaded.tree().edges().len()),
        (&[0, 0, 0, 1, 1, 1, -3, 0, 1][..], 6)
    );
    assert_eq!(loaded.predict(Setup::Native.device(), array![[10.2, 10.2]]).unwrap().labels, [1]);
}

fn a_damaged_file_is_refused() {
    let reason = |bytes: &[u8]| Clustering::from_bytes(bytes).unwrap_err();
    assert_says(reason(b"x,y\n1,2\n"), &["not a saved clustering"]);
    assert_says(reason(br#"{"format":"tilewise-clustering","version":3}"#), &["version 3"]);
    for at in 0..VERSION_ONE.len() {
        let mut bytes = VERSION_ONE.to_vec();
        bytes[at] ^= 0x81;
        assert!(
            Clustering::from_bytes(&bytes).is_err()
                && Clustering::from_bytes(&VERSION_ONE[..at]).is_err()
        );
        // With its checksum mended it may open, and must then be usable.
        let (content, sum) = bytes.split_last_chunk_mut().unwrap();
        *sum = crc32fast::hash(content).to_le_bytes();
        if let Ok(loaded) = Clustering::from_bytes(&bytes) {
            assert_eq!(
                (loaded.tree().linkage().nrows(), loaded.medoids().len()),
                (8, loaded.clusters())
            );
        }
    }
}

fn futures_can_be_sent(setup: Setup) {
    let job = async move {
        let (device, points) = (setup.device(), array![[0.0], [1.0], [8.0], [9.0]]);
        let fitted = Hdbscan::new(2).fit_async(device, points.view()).await?;
        let soft = fitted.membership_async(device, 1).await?;
        let nearest =
            tilewise::NearestNeighbors::new(1).of_points_async(device, points.view()).await?;
        Ok::<_, tilewise::Error>((
            fitted.predict_async(device, points).await?.labels,
            soft.clusters[[3, 0]],
            nearest.rows[[3, 0]],
        ))
    };
    assert_eq!(
        std::thread::spawn(|| pollster::block_on(job)).join().unwrap().unwrap(),
        (vec![0, 0, 1, 1], 1, 2)
    );
}
