//! Parquet and Arrow files: folders of parts, odd footers, and the size of batches.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use parquet::arrow::ArrowWriter;
use parquet::basic::Encoding;
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use tilewise::arrow_array::types::Int32Type;
use tilewise::arrow_array::{ArrayRef, DictionaryArray, Int32Array, Int64Array, RecordBatch};
use tilewise::data::{CsvWriter, ReadOptions};
use tilewise::{Dataset, GroupBy, TableFile};

use crate::harness::{Setup, assert_says, tests};
use crate::tables::{batch, texts};

tests! {
    plain: [
        the_keys_of_folders_are_columns,
        named_inner_folders_keep_their_keys,
        an_unnamed_index_is_kept_but_is_no_feature,
        the_row_groups_say_how_many_rows_there_are,
        row_groups_that_are_decoded_together_keep_their_order,
        a_dictionary_offset_of_zero_means_no_dictionary,
        a_field_of_another_type_in_the_footer_is_skipped,
        chunks_that_old_writers_cut_short_are_read,
        batches_are_sized_in_bytes,
        a_table_that_cannot_fit_is_refused_before_it_is_read,
        packed_bytes_that_are_no_table_are_refused_by_their_start,
    ];
}

fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn parquet_with(properties: WriterPropertiesBuilder, batch: &RecordBatch, times: usize) -> Vec<u8> {
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    (0..times).for_each(|_| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

fn parquet(batch: &RecordBatch) -> Vec<u8> {
    parquet_with(WriterProperties::builder(), batch, 1)
}

fn write(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn open(bytes: &[u8]) -> TableFile {
    ReadOptions::new().read("table", bytes).unwrap()
}

fn distinct(file: &TableFile) -> String {
    let batches = GroupBy::all_columns().distinct(Setup::Native.device(), file).unwrap();
    let (mut text, schema) = (Vec::new(), batches[0].schema());
    CsvWriter::new().write(&mut text, &schema, batches.into_iter().map(Ok)).unwrap();
    String::from_utf8(text).unwrap()
}

fn the_keys_of_folders_are_columns() {
    let formats: [fn(i64) -> Vec<u8>; 2] =
        [|n| parquet(&batch([("n", integers([n]))])), |n| format!("n\n{n}\n").into()];
    for format in formats {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("run=3/sales");
        write(&root, "city=Lyon/year=2024/zip=01/a", format(1));
        write(&root, "city=Nice%20Nord/year=2025/zip=06/a", format(2));
        write(&root, "city=__HIVE_DEFAULT_PARTITION__/year=2025/zip=7/a", format(3));
        write(&root, "_SUCCESS", "");
        let file = TableFile::open(&root).unwrap();
        assert_eq!(
            distinct(&file),
            "n,city,year,zip\n1,Lyon,2024,01\n2,Nice Nord,2025,06\n3,,2025,7\n"
        );
        let data = Dataset::builder(&file).target("n").build().unwrap();
        assert_eq!(data.features()[0].categories().unwrap(), ["Lyon", "Nice Nord"]);
        assert!(data.features()[1].cuts().is_some());
    }
}

fn named_inner_folders_keep_their_keys() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    write(root, "city=Lyon/a", parquet(&batch([("n", integers([1]))])));
    write(root, "city=Nice/a", parquet(&batch([("n", integers([2])), ("city", texts(["Nice"]))])));
    let read = |names: &[&str]| {
        distinct(&ReadOptions::new().open_all(names.iter().map(|it| root.join(it))).unwrap())
    };
    assert_eq!(read(&["city=Lyon"]), "n,city\n1,Lyon\n");
    assert_eq!(read(&["city=Lyon", "city=Nice"]), "n,city\n1,Lyon\n2,Nice\n");
    assert_eq!(read(&["city=Lyon/a", "city=Nice/a"]), "n,city\n1,Lyon\n2,Nice\n");
    assert_eq!(read(&["city=Lyon/a"]), "n\n1\n");
    write(root, "old/a", "");
    assert_says(TableFile::open(root).unwrap_err(), &["old", "key=value"]);
}

fn an_unnamed_index_is_kept_but_is_no_feature() {
    let folder = tempfile::tempdir().unwrap();
    let columns = |n| [("x", integers([n, n])), ("y", integers([n, n]))];
    let [x, y] = columns(1);
    write(folder.path(), "a", parquet(&batch([x, y, ("__index_level_0__", integers([90, 12]))])));
    write(folder.path(), "b", parquet(&batch(columns(2))));
    let file = TableFile::open(folder.path()).unwrap();
    assert_eq!(distinct(&file), "x,y,__index_level_0__\n1,1,90\n1,1,12\n2,2,\n");
    assert_eq!(Dataset::builder(&file).target("y").build().unwrap().features().len(), 1);
}

fn the_row_groups_say_how_many_rows_there_are() {
    let bytes = parquet(&batch([("n", integers(1..=6))]));
    // In Thrift's compact form: the count 6, and then the start of a list of one row group.
    let at = bytes.windows(4).position(|it| it == [0x16, 12, 0x19, 0x1c]).unwrap() + 1;
    for wrong in [0, 4, 40] {
        let mut bytes = bytes.clone();
        bytes[at] = wrong;
        assert_eq!(distinct(&open(&bytes)), "n\n1\n2\n3\n4\n5\n6\n");
    }
}

fn row_groups_that_are_decoded_together_keep_their_order() {
    const ROWS: i64 = 700_000;
    // An index that is only described must go on from one row group to the next.
    let index = format!(r#"{{"index_columns":[{{"name":"i","start":0,"stop":{ROWS},"step":1}}]}}"#);
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(50_000))
        .set_key_value_metadata(Some(vec![KeyValue::new("pandas".into(), index)]));
    let file = open(&parquet_with(properties, &batch([("n", integers(0..ROWS))]), 1));
    let mut first = 0;
    for batch in file.exact_batches(&[true, true]).unwrap().map(Result::unwrap) {
        let end = first + i64::try_from(batch.num_rows()).unwrap();
        assert!(batch.columns() == [integers(first..end), integers(first..end)]);
        first = end;
    }
    assert_eq!(first, ROWS);
}

/// The same pages with a footer whose only row group has been edited.
fn with_row_group(
    bytes: &[u8],
    edit: impl Fn(
        parquet::file::metadata::RowGroupMetaDataBuilder,
    ) -> parquet::file::metadata::RowGroupMetaDataBuilder,
) -> Vec<u8> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(bytes.to_vec()));
    let mut footer = footer.unwrap().into_builder();
    let group = edit(footer.take_row_groups().remove(0).into_builder()).build().unwrap();
    let mut bytes = bytes.to_vec();
    ParquetMetaDataWriter::new(&mut bytes, &footer.add_row_group(group).build()).finish().unwrap();
    bytes
}

fn a_dictionary_offset_of_zero_means_no_dictionary() {
    let properties = WriterProperties::builder().set_dictionary_enabled(false);
    let bytes = parquet_with(properties, &batch([("n", integers([4, 5]))]), 1);
    let bytes = with_row_group(&bytes, |mut group| {
        let chunk = group.take_columns().remove(0).into_builder();
        group.add_column_metadata(chunk.set_dictionary_page_offset(Some(0)).build().unwrap())
    });
    assert_eq!(distinct(&open(&bytes)), "n\n4\n5\n");
}

fn a_field_of_another_type_in_the_footer_is_skipped() {
    let bytes = with_row_group(&parquet(&batch([("n", integers([4, 5]))])), |mut group| {
        let chunk = group.take_columns().remove(0).into_builder().set_bloom_filter_offset(Some(1));
        group.add_column_metadata(chunk.set_bloom_filter_length(Some(0x12_3456)).build().unwrap())
    });
    // That length's field becomes a list of one struct with a string, in as many bytes.
    let at = bytes.windows(5).rposition(|it| it == [0x15, 0xac, 0xd1, 0x91, 0x01]).unwrap();
    let bytes = [&bytes[..at], &[0x19, 0x1c, 0x18, 0, 0], &bytes[at + 5..]].concat();
    assert!(
        ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(bytes.clone())).is_err()
    );
    assert_eq!(distinct(&open(&bytes)), "n\n4\n5\n");
}

fn chunks_that_old_writers_cut_short_are_read() {
    let properties = WriterProperties::builder().set_created_by("parquet-mr version 1.2.8".into());
    let bytes =
        parquet_with(properties, &batch([("a", texts(["x", "y"])), ("n", integers([4, 5]))]), 1);
    let bytes = with_row_group(&bytes, |mut group| {
        let mut chunks = group.take_columns();
        let len = chunks[0].compressed_size() - 12;
        chunks[0] =
            chunks[0].clone().into_builder().set_total_compressed_size(len).build().unwrap();
        group.set_column_metadata(chunks)
    });
    assert_eq!(distinct(&open(&bytes)), "a,n\nx,4\ny,5\n");
}

fn batches_are_sized_in_bytes() {
    let long = "x".repeat(100_000);
    let repeated = batch([("text", texts([long.as_str(); 100]))]);
    let bare = || WriterProperties::builder().set_statistics_enabled(EnabledStatistics::None);
    let prefixed = bare().set_dictionary_enabled(false).set_encoding(Encoding::DELTA_BYTE_ARRAY);
    let zeros = integers(vec![0; 20_000]);
    let wide = RecordBatch::try_from_iter((0..500).map(|it| (format!("x{it}"), zeros.clone())));
    for bytes in [
        parquet_with(WriterProperties::builder(), &repeated, 10),
        parquet_with(bare(), &repeated, 10),
        parquet_with(prefixed, &repeated, 10),
        parquet(&wide.unwrap()),
    ] {
        let file = open(&bytes);
        let wanted = vec![true; file.schema().fields().len()];
        let first = file.exact_batches(&wanted).unwrap().next().unwrap().unwrap();
        let bytes = |array: &ArrayRef| array.to_data().get_slice_memory_size().unwrap();
        let bytes: usize = first.columns().iter().map(bytes).sum();
        assert!((32 << 20..=65 << 20).contains(&bytes), "{bytes}");
    }
}

fn a_table_that_cannot_fit_is_refused_before_it_is_read() {
    let codes = DictionaryArray::<Int32Type>::new(Int32Array::from(vec![0]), texts(["a"]));
    for column in [integers([1]), texts(["a"]), Arc::new(codes)] {
        let bytes =
            with_row_group(&parquet(&batch([("k", column)])), |it| it.set_num_rows(1 << 50));
        let (job, device, file) = (GroupBy::new(["k"]), Setup::Native.device(), open(&bytes));
        assert_says(job.factorize(device, &file).unwrap_err(), &["no room", "PiB", "table"]);
        // This job would spill, so it finds that the rows are not there.
        let stated = "states 1,125,899,906,842,624 rows, but has 1";
        assert_says(job.value_counts(device, &file).unwrap_err(), &["table", stated]);
    }
}

fn packed_bytes_that_are_no_table_are_refused_by_their_start() {
    let starts: [(&str, &[u8], u8); 6] = [
        ("a.parquet.zst", b"", 0),
        ("a.arrow.zst", b"", 0),
        ("a", b"PAR1", 0),
        ("a", b"\x93NUMPY", 0),
        ("a", b"\xff\xff\xff\xff\x40\0\0\0", 7),
        ("a", b"", 0xff),
    ];
    for (name, start, filler) in starts {
        let bytes = [start, &vec![filler; 1 << 20]].concat();
        // Unpacking it all would meet the damage at its end, and report that instead.
        let packed = [zstd::encode_all(&bytes[..], 1).unwrap(), b"damage".into()].concat();
        let error = ReadOptions::new().read(name, &packed[..]).unwrap_err().to_string();
        assert!(error.contains("cannot be read as"), "{error}");
    }
}
