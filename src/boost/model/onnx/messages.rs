//! The few messages of ONNX's protocol that an export uses, with their fields' numbers.

use prost::Message;

// The kinds of a tensor's elements.
pub(super) const FLOAT: i32 = 1;
pub(super) const INT64: i32 = 7;
pub(super) const STRING: i32 = 8;
pub(super) const DOUBLE: i32 = 11;

#[derive(Message)]
pub(super) struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer_name: String,
    #[prost(message, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub operator_sets: Vec<OperatorSet>,
}

#[derive(Message)]
pub(super) struct OperatorSet {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub constants: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<Port>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<Port>,
}

#[derive(Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "4")]
    pub operator: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

#[derive(Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(float, optional, tag = "2")]
    one_float: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    one_integer: Option<i64>,
    #[prost(message, tag = "5")]
    tensor: Option<Tensor>,
    #[prost(float, repeated, tag = "7")]
    floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    integers: Vec<i64>,
    #[prost(string, repeated, tag = "9")]
    strings: Vec<String>,
    /// Which of those it has.
    #[prost(int32, tag = "20")]
    kind: i32,
}

impl Attribute {
    fn of(name: &str, kind: i32) -> Self {
        Self { name: name.into(), kind, ..Self::default() }
    }

    pub fn float(name: &str, value: f32) -> Self {
        Self { one_float: Some(value), ..Self::of(name, 1) }
    }

    pub fn integer(name: &str, value: impl Into<i64>) -> Self {
        Self { one_integer: Some(value.into()), ..Self::of(name, 2) }
    }

    pub fn doubles(name: &str, values: Vec<f64>) -> Self {
        Self { tensor: Some(Tensor::doubles(values)), ..Self::of(name, 4) }
    }

    pub fn floats(name: &str, floats: Vec<f32>) -> Self {
        Self { floats, ..Self::of(name, 6) }
    }

    pub fn integers(name: &str, integers: Vec<i64>) -> Self {
        Self { integers, ..Self::of(name, 7) }
    }

    pub fn strings(name: &str, strings: Vec<String>) -> Self {
        Self { strings, ..Self::of(name, 8) }
    }
}

#[derive(Message)]
pub(super) struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    shape: Vec<i64>,
    #[prost(int32, tag = "2")]
    kind: i32,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, repeated, tag = "7")]
    integers: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(double, repeated, tag = "10")]
    doubles: Vec<f64>,
}

impl Tensor {
    fn of(kind: i32, len: usize) -> Self {
        Self { shape: vec![number(len)], kind, ..Self::default() }
    }

    pub fn doubles(doubles: Vec<f64>) -> Self {
        let empty = Self::of(DOUBLE, doubles.len());
        Self { doubles, ..empty }
    }

    pub fn integers(integers: Vec<i64>) -> Self {
        let empty = Self::of(INT64, integers.len());
        Self { integers, ..empty }
    }

    pub fn strings(strings: Vec<String>) -> Self {
        let empty = Self::of(STRING, strings.len());
        Self { strings, ..empty }
    }
}

/// An input or an output.
#[derive(Message)]
pub(super) struct Port {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, tag = "2")]
    value_type: Option<ValueType>,
}

impl Port {
    /// Of any number of rows, each of which is a scalar or has so many `columns`.
    pub fn new(name: &str, kind: i32, columns: Option<usize>) -> Self {
        let rows = Dimension { size: None, name: Some("rows".into()) };
        let columns = columns.map(|it| Dimension { size: Some(number(it)), name: None });
        let shape = Some(Shape { dimensions: [rows].into_iter().chain(columns).collect() });
        let tensor = Some(TensorType { kind, shape });
        Self { name: name.into(), value_type: Some(ValueType { tensor }) }
    }
}

#[derive(Message)]
struct ValueType {
    #[prost(message, tag = "1")]
    tensor: Option<TensorType>,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(message, tag = "2")]
    shape: Option<Shape>,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dimensions: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(int64, optional, tag = "1")]
    size: Option<i64>,
    #[prost(string, optional, tag = "2")]
    name: Option<String>,
}

pub(super) fn number(index: usize) -> i64 {
    (index as u64).cast_signed()
}
