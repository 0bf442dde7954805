//! What no shader may contain, though naga and lavapipe accept it.

use naga::{Block, Expression, Function, Module, ScalarKind, Statement, TypeInner};

use super::shaders::{parsed, variants};
use crate::harness::tests;

tests! {
    plain: [
        no_kernel_has_what_fails_on_fxc,
        what_decides_a_model_keeps_to_the_one_arithmetic,
        the_host_takes_no_exponential_or_logarithm_from_the_system,
    ];
}

type Check = fn(&Module, &Function, &naga::valid::FunctionInfo) -> bool;

/// The names of the functions that `is_faulty` holds for.
fn faulty(module: &Module, info: &naga::valid::ModuleInfo, is_faulty: Check) -> Vec<String> {
    let main = (&module.entry_points[0].function, info.get_entry_point(0));
    let functions = module.functions.iter().map(|(handle, it)| (it, &info[handle])).chain([main]);
    functions
        .filter(|(it, info)| is_faulty(module, it, info))
        .filter_map(|it| it.0.name.clone())
        .collect()
}

fn blocks_of(statement: &Statement) -> Vec<&Block> {
    match statement {
        Statement::Block(block) => vec![block],
        Statement::If { accept, reject, .. } => vec![accept, reject],
        Statement::Loop { body, continuing, .. } => vec![body, continuing],
        Statement::Switch { cases, .. } => cases.iter().map(|it| &it.body).collect(),
        _ => Vec::new(),
    }
}

fn statements(block: &Block) -> Vec<&Statement> {
    block.iter().flat_map(|it| blocks_of(it).into_iter().flat_map(statements).chain([it])).collect()
}

/// FXC cannot store to a component of a vector by a variable index.
fn stores_to_a_variable_component(
    module: &Module,
    function: &Function,
    info: &naga::valid::FunctionInfo,
) -> bool {
    statements(&function.body).into_iter().any(|statement| {
        let &Statement::Store { pointer, .. } = statement else { return false };
        let Expression::Access { base, .. } = function.expressions[pointer] else { return false };
        match *info[base].ty.inner_with(&module.types) {
            TypeInner::Pointer { base, .. } => {
                matches!(module.types[base].inner, TypeInner::Vector { .. })
            }
            TypeInner::ValuePointer { size, .. } => size.is_some(),
            _ => false,
        }
    })
}

/// With `&=` on a boolean in a loop, a kernel compiled and gave wrong answers, under Wine.
fn masks_booleans(module: &Module, function: &Function, info: &naga::valid::FunctionInfo) -> bool {
    use naga::BinaryOperator::{And, InclusiveOr};
    function.expressions.iter().any(|(handle, expression)| {
        matches!(expression, Expression::Binary { op: And | InclusiveOr, .. })
            && info[handle].ty.inner_with(&module.types).scalar_kind() == Some(ScalarKind::Bool)
    })
}

fn no_kernel_has_what_fails_on_fxc() {
    let constructs: [(Check, _); 2] = [
        (stores_to_a_variable_component, "var words = vec4u(); if i > 0u { words[i] = 1u; }"),
        (masks_booleans, "var is_odd = true; is_odd &= i == 1u;"),
    ];
    let main = "@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32)";
    let mut found = std::collections::BTreeSet::new();
    for (check, sample) in constructs {
        let (module, info) = parsed(&format!("{main} {{ {sample} }}"));
        assert_eq!(faulty(&module, &info, check), ["main"]);
    }
    for (_, shader, module, info) in variants() {
        for (check, sample) in constructs {
            let names = faulty(&module, &info, check).into_iter();
            found.extend(names.map(|name| format!("{}: {name} is like `{sample}`", shader.name())));
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

/// Whether it computes a float that a compiler or a vendor may round in its own way.
fn rounds_by_itself(
    module: &Module,
    function: &Function,
    info: &naga::valid::FunctionInfo,
) -> bool {
    use naga::MathFunction::{Abs, Clamp, Floor, Max, Min, Sign};
    function.expressions.iter().any(|(handle, expression)| {
        let may_round = match expression {
            Expression::Binary { .. } => true,
            Expression::Math { fun, .. } => !matches!(fun, Abs | Clamp | Floor | Max | Min | Sign),
            _ => false,
        };
        may_round
            && info[handle].ty.inner_with(&module.types).scalar_kind() == Some(ScalarKind::Float)
    })
}

fn what_decides_a_model_keeps_to_the_one_arithmetic() {
    let arithmetic = std::fs::read_to_string("shaders/common/arithmetic.wgsl").unwrap();
    let (mut within, mut outside) = (0, std::collections::BTreeSet::new());
    for (_, shader, module, info) in variants() {
        if shader.name().starts_with("boost/") && shader.name() != "boost/shap" {
            // These bounds hold under any rounding, and only pass over cuts that cannot win. The CPU scores them all.
            let names = faulty(&module, &info, rounds_by_itself).into_iter();
            for name in names.filter(|it| it != "gain_bounds") {
                match arithmetic.contains(&format!("fn {name}(")) {
                    true => within += 1,
                    false => _ = outside.insert(format!("{}: {name}", shader.name())),
                }
            }
        }
    }
    assert!(within > 0 && outside.is_empty(), "{outside:#?}");
}

fn the_host_takes_no_exponential_or_logarithm_from_the_system() {
    let calls =
        ["exp", "exp2", "exp_m1", "ln", "ln_1p", "log", "log2", "log10", "powf", "tanh", "cos"];
    for file in crate::layers::sources("src/boost".as_ref()) {
        let text = std::fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]").next().unwrap();
        let found = calls
            .iter()
            .find(|it| code.contains(&format!(".{it}(")) || code.contains(&format!("f64::{it})")));
        assert_eq!(found, None, "{}", file.display());
    }
}
