//! Writes a model for ONNX: from the inputs to a column of f64 for each signal, through the trees, and through the link.

mod ensemble;
mod messages;

use prost::Message;

use super::Model;
use super::derived::Derivation;
use crate::boost::encoding::feature::Feature;
use crate::boost::loss::objective::Link;
use crate::data::{lowest_double, single};
use crate::{Error, Result};
use messages::{
    Attribute, DOUBLE, FLOAT, Graph, INT64, Node, OperatorSet, Port, STRING, Tensor, number,
};

const MACHINE_LEARNING: &str = "ai.onnx.ml";
/// What the protocol's readers take.
const MAX_BYTES: usize = i32::MAX as usize;

fn inexpressible(reason: String) -> Error {
    Error::Data(format!("ONNX cannot express this model: {reason}"))
}

fn is_named_category(feature: &Feature) -> bool {
    feature.categories().is_some() && !feature.is_open()
}

impl Model {
    /// The model as an ONNX file, which gives its predictions from raw values. It fails if a tree tests a text.
    ///
    /// A model of numbers alone has one `input`, with a column for each feature. Any other has an input of one column
    /// for each feature and each column of base margins, under its name; categories are strings. Numbers are `f32`, unless the trees
    /// tell apart what `f32` cannot. A classifier gives `label` and `probabilities`, and any other model its `prediction`.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let mut tests = Vec::from_iter(
            self.trees()
                .iter()
                .flat_map(|tree| tree.splits().map(|it| (tree.feature[it], tree.test[it]))),
        );
        tests.sort_unstable();
        let mut signals = Vec::from_iter(tests.iter().map(|it| it.0));
        signals.dedup();
        let needs_doubles = Vec::from_iter(tests.into_iter().filter_map(|(signal, test)| {
            let cut = *self.features().get(signal)?.cuts()?.get(test)?;
            (![single(cut).into(), lowest_double(single(cut))].contains(&cut)).then_some(signal)
        }));
        let mut builder = Builder { model: self, graph: Graph::default(), is_one_matrix: false };
        let inputs = builder.declare_inputs(&needs_doubles);
        let columns = builder.signal_columns(&inputs, &signals)?;
        let trees = ensemble::attributes(self, &signals);
        let margins = builder.apply("TreeEnsembleRegressor", &[&columns], trees);
        builder.declare_outputs(&margins, &inputs[self.features().len()..]);

        let operator_sets = [("", 15), (MACHINE_LEARNING, 3)];
        let file = messages::Model {
            ir_version: 8,
            producer_name: "Tilewise".into(),
            graph: Some(Graph { name: self.objective().to_string(), ..builder.graph }),
            operator_sets: operator_sets
                .map(|(domain, version)| OperatorSet { domain: domain.into(), version })
                .into(),
        };
        match file.encoded_len() {
            ..=MAX_BYTES => Ok(file.encode_to_vec()),
            _ => Err(inexpressible("it would take over 2 GB".into())),
        }
    }
}

struct Builder<'m> {
    model: &'m Model,
    graph: Graph,
    is_one_matrix: bool,
}

impl Builder<'_> {
    /// `name`, with as many underscores as it takes to be no input's.
    fn unused(&self, mut name: String) -> String {
        while self.graph.inputs.iter().any(|it| it.name == name) {
            name.push('_');
        }
        name
    }

    fn constant(&mut self, mut tensor: Tensor) -> String {
        tensor.name = self.unused(format!("constant/{}", self.graph.constants.len()));
        self.graph.constants.push_mut(tensor).name.clone()
    }

    /// Returns the name of the operator's first result.
    fn apply(&mut self, operator: &str, inputs: &[&str], attributes: Vec<Attribute>) -> String {
        let name = |at: usize| self.unused(format!("{operator}/{}/{at}", self.graph.nodes.len()));
        let is_learned = ["LabelEncoder", "TreeEnsembleRegressor"].contains(&operator);
        let node = Node {
            inputs: inputs.iter().map(|&it| it.into()).collect(),
            outputs: (0..1 + usize::from(operator == "TopK")).map(name).collect(),
            operator: operator.into(),
            attributes,
            domain: if is_learned { MACHINE_LEARNING } else { "" }.into(),
        };
        self.graph.nodes.push_mut(node).outputs[0].clone()
    }

    /// With a constant as its second operand.
    fn apply_with(&mut self, operator: &str, input: &str, operand: Tensor) -> String {
        let operand = self.constant(operand);
        self.apply(operator, &[input, &operand], Vec::new())
    }

    fn cast(&mut self, input: &str, kind: i32) -> String {
        self.apply("Cast", &[input], vec![Attribute::integer("to", kind)])
    }

    fn side_by_side(&mut self, columns: &[String]) -> String {
        let columns = Vec::from_iter(columns.iter().map(String::as_str));
        self.apply("Concat", &columns, vec![Attribute::integer("axis", 1)])
    }

    fn take_columns(&mut self, matrix: &str, columns: &[usize]) -> String {
        let columns =
            self.constant(Tensor::integers(columns.iter().map(|&it| number(it)).collect()));
        self.apply("Gather", &[matrix, &columns], vec![Attribute::integer("axis", 1)])
    }

    /// Returns for each feature, and then each base margin, its f64 or the indices of its categories. In one matrix, all have that.
    fn declare_inputs(&mut self, needs_doubles: &[usize]) -> Vec<String> {
        let (features, margins) = (self.model.features(), self.model.base_margin_columns());
        self.is_one_matrix = margins.is_empty()
            && features.iter().all(|it| it.dictionary().is_none() || it.is_open());
        if self.is_one_matrix {
            let kind = if needs_doubles.is_empty() { FLOAT } else { DOUBLE };
            self.graph.inputs.push(Port::new("input", kind, Some(features.len())));
            return vec![self.cast("input", DOUBLE); features.len()];
        }
        let kind = |(index, feature): (usize, &Feature)| match feature.dictionary() {
            Some(_) if !feature.is_open() => STRING,
            _ if needs_doubles.binary_search(&index).is_ok() => DOUBLE,
            _ => FLOAT,
        };
        let of_margins = if self.model.origin().is_some() { DOUBLE } else { FLOAT };
        let names = || features.iter().map(Feature::name).chain(margins.iter().map(String::as_str));
        let kinds = features.iter().enumerate().map(kind).chain(std::iter::repeat(of_margins));
        self.graph.inputs =
            names().zip(kinds).map(|(name, kind)| Port::new(name, kind, Some(1))).collect();
        let read = |(index, name): (usize, &str)| match features.get(index) {
            Some(feature) if is_named_category(feature) => self.category_indices(feature),
            Some(feature) if feature.words().is_some() => String::new(),
            _ => self.cast(name, DOUBLE),
        };
        names().enumerate().map(read).collect()
    }

    fn category_indices(&mut self, feature: &Feature) -> String {
        let all = feature.categories().unwrap_or_default();
        // A runtime takes no empty table.
        let keys = if all.is_empty() { vec![String::new()] } else { all.into() };
        let attributes = vec![
            Attribute::integers("values_int64s", (0..number(keys.len())).collect()),
            Attribute::strings("keys_strings", keys),
            Attribute::integer("default_int64", number(all.len())),
        ];
        self.apply("LabelEncoder", &[feature.name()], attributes)
    }

    fn signal_columns(&mut self, inputs: &[String], signals: &[usize]) -> Result<String> {
        // Trees without a split still need the rows counted.
        let features = self.model.features();
        let first = || features.iter().position(|it| it.words().is_none()).map(|it| vec![it]);
        let signals = if signals.is_empty() { first() } else { Some(signals.into()) };
        let signals = signals.ok_or_else(|| inexpressible("it has only texts".into()))?;
        if self.is_one_matrix && features.iter().all(|it| it.missing().is_empty() && !it.is_open())
        {
            return Ok(self.take_columns(&inputs[0], &signals));
        }
        let columns =
            signals.iter().map(|&it| self.signal_column(inputs, it)).collect::<Result<Vec<_>>>()?;
        Ok(self.side_by_side(&columns))
    }

    fn signal_column(&mut self, inputs: &[String], signal: usize) -> Result<String> {
        let features = self.model.features();
        match self.model.signals().derived(signal).map(|it| &it.source) {
            None if is_named_category(&features[signal]) => Ok(self.cast(&inputs[signal], DOUBLE)),
            None if self.is_one_matrix => {
                let column = self.take_columns(&inputs[signal], &[signal]);
                Ok(self.number_column(column, &features[signal]))
            }
            None => Ok(self.number_column(inputs[signal].clone(), &features[signal])),
            Some(Derivation::Statistic { feature, values }) => {
                let values =
                    self.constant(Tensor::doubles(values.iter().map(|&it| it.into()).collect()));
                Ok(self.apply("Gather", &[&values, &inputs[*feature]], Vec::new()))
            }
            Some(Derivation::Combination { features: [a, b], pairs, values }) => {
                let scaled = self.apply_with("Mul", &inputs[*a], Tensor::integers(vec![1 << 32]));
                let keys = self.apply("Add", &[&scaled, &inputs[*b]], Vec::new());
                let known = pairs.iter().map(|&[a, b]| i64::from(a) << 32 | i64::from(b));
                let attributes = vec![
                    Attribute::integers("keys_int64s", known.chain([-1]).collect()),
                    Attribute::floats("values_floats", values.clone()),
                    Attribute::float("default_float", values[pairs.len()]),
                ];
                let found = self.apply("LabelEncoder", &[&keys], attributes);
                Ok(self.cast(&found, DOUBLE))
            }
            Some(Derivation::Word { feature, .. } | Derivation::Bayes { feature, .. }) => {
                Err(inexpressible(format!(
                    "it tests the words of the text {:?}",
                    features[*feature].name()
                )))
            }
        }
    }

    /// With NaN for the numbers that stand for a missing value. Bare codes lose their fractions.
    fn number_column(&mut self, mut column: String, feature: &Feature) -> String {
        let replace = |builder: &mut Self, column: &str, condition: String, value: f64| {
            let value = builder.constant(Tensor::doubles(vec![value]));
            builder.apply("Where", &[&condition, &value, column], Vec::new())
        };
        let widths = feature.missing().iter().flat_map(|&it| [it, single(it).into()]);
        for marker in widths.filter(|&it| feature.number(it).is_nan()) {
            let is_marker = self.apply_with("Equal", &column, Tensor::doubles(vec![marker]));
            column = replace(self, &column, is_marker, f64::NAN);
        }
        if !feature.is_open() {
            return column;
        }
        let [is_missing, code] =
            ["IsNaN", "Floor"].map(|it| self.apply(it, &[&column], Vec::new()));
        replace(self, &code, is_missing, ensemble::MISSING_CODE)
    }

    fn output(&mut self, value: &str, name: &str, kind: i32, columns: Option<usize>) {
        let name = self.unused(name.into());
        self.graph.outputs.push(Port::new(&name, kind, columns));
        self.graph.nodes.push(Node {
            inputs: vec![value.into()],
            outputs: vec![name],
            operator: "Identity".into(),
            ..Node::default()
        });
    }

    fn declare_outputs(&mut self, margins: &str, base_margins: &[String]) {
        let (model, outputs) = (self.model, self.model.outputs());
        let mut margins = self.cast(margins, DOUBLE);
        if !base_margins.is_empty() {
            let start = self.side_by_side(base_margins);
            margins = self.apply("Add", &[&margins, &start], Vec::new());
        }
        if let Some(origin) = model.origin() {
            margins = self.apply_with("Add", &margins, Tensor::doubles(vec![origin]));
        }
        let along_rows = || vec![Attribute::integer("axis", 1)];
        let values = match model.objective().link() {
            // Two classes are a softmax of 0 and the margin.
            Link::Logistic if !model.classes().is_empty() => {
                let both = self.apply_with("Mul", &margins, Tensor::doubles(vec![0.0, 1.0]));
                self.apply("Softmax", &[&both], along_rows())
            }
            Link::Identity => margins,
            Link::Logistic => self.apply("Sigmoid", &[&margins], Vec::new()),
            Link::Exp => self.apply("Exp", &[&margins], Vec::new()),
            Link::Softmax => self.apply("Softmax", &[&margins], along_rows()),
            Link::Sorted => {
                let all = self.constant(Tensor::integers(vec![number(outputs)]));
                self.apply("TopK", &[&margins, &all], vec![Attribute::integer("largest", 0)])
            }
        };
        let kind = if model.origin().is_some() { DOUBLE } else { FLOAT };
        let values = self.cast(&values, kind);
        if model.classes().is_empty() {
            return self.output(&values, "prediction", kind, Some(outputs));
        }
        let best = self.apply(
            "ArgMax",
            &[&values],
            vec![Attribute::integer("axis", 1), Attribute::integer("keepdims", 0)],
        );
        let integers: Option<Vec<i64>> = model.classes().iter().map(|it| it.parse().ok()).collect();
        let (classes, label_kind) = match integers.filter(|_| !model.classes_are_text()) {
            Some(all) => (Tensor::integers(all), INT64),
            None => (Tensor::strings(model.classes().into()), STRING),
        };
        let classes = self.constant(classes);
        let labels = self.apply("Gather", &[&classes, &best], Vec::new());
        self.output(&labels, "label", label_kind, None);
        self.output(&values, "probabilities", kind, Some(model.classes().len()));
    }
}
