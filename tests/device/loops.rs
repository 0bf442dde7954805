//! Kernels are compiled without wgpu's guard against endless loops, which relies on this check.
//!
//! A loop is bounded if it first leaves unless a counter is below a bound, its only write to the
//! counter adds a step that is not 0, and nothing in it can raise the bound.

use naga::{
    BinaryOperator, Block, Expression, Function, Handle, Literal, MathFunction, Module, Statement,
};

use super::shaders::variants;
use crate::harness::tests;

tests! {
    plain: [every_loop_counts_toward_a_bound, loops_that_may_not_end_are_found];
}

type Id = Handle<Expression>;

/// Every statement of a block, at any depth.
fn statements(block: &Block) -> Vec<&Statement> {
    let mut all = Vec::new();
    for statement in block {
        let blocks = match statement {
            Statement::Block(block) => vec![block],
            Statement::If { accept, reject, .. } => vec![accept, reject],
            Statement::Loop { body, continuing, .. } => vec![body, continuing],
            Statement::Switch { cases, .. } => cases.iter().map(|case| &case.body).collect(),
            _ => Vec::new(),
        };
        all.push(statement);
        all.extend(blocks.into_iter().flat_map(statements));
    }
    all
}

struct Loop<'a> {
    module: &'a Module,
    function: &'a Function,
    body: &'a Block,
    continuing: &'a Block,
}

impl Loop<'_> {
    fn all(&self) -> impl Iterator<Item = &Statement> {
        statements(self.body).into_iter().chain(statements(self.continuing))
    }

    /// The variable that a pointer leads into.
    fn variable(&self, pointer: Id) -> &Expression {
        match &self.function.expressions[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                self.variable(*base)
            }
            variable => variable,
        }
    }

    /// The statements that write to the variable, or hand it to a function.
    fn writes(&self, pointer: Id) -> usize {
        let is_same = |other: &Id| self.variable(*other) == self.variable(pointer);
        let writes = |statement: &&Statement| match statement {
            Statement::Store { pointer, .. } | Statement::Atomic { pointer, .. } => {
                is_same(pointer)
            }
            Statement::Call { arguments, .. } => arguments.iter().any(is_same),
            _ => false,
        };
        self.all().filter(writes).count()
    }

    /// Whether the expression has the same value in every turn.
    fn is_fixed(&self, id: Id) -> bool {
        let is_computed_here = self.all().any(|statement| match statement {
            Statement::Emit(range) => range.clone().any(|it| it == id),
            Statement::Call { result, .. } | Statement::Atomic { result, .. } => {
                *result == Some(id)
            }
            _ => false,
        });
        let all = |ids: &[Option<Id>]| ids.iter().flatten().all(|&it| self.is_fixed(it));
        match self.function.expressions[id] {
            _ if !is_computed_here => true,
            Expression::Load { pointer } => self.is_fixed(pointer) && self.is_unchanged(pointer),
            Expression::Access { base: a, index: b }
            | Expression::Binary { left: a, right: b, .. } => all(&[Some(a), Some(b)]),
            Expression::AccessIndex { base: a, .. }
            | Expression::Unary { expr: a, .. }
            | Expression::As { expr: a, .. }
            | Expression::ArrayLength(a) => self.is_fixed(a),
            Expression::Math { arg, arg1, arg2, arg3, .. } => all(&[Some(arg), arg1, arg2, arg3]),
            Expression::Select { condition, accept, reject } => {
                all(&[condition, accept, reject].map(Some))
            }
            _ => false,
        }
    }

    /// Other functions and invocations can write to a global variable, unless it is read-only.
    fn is_unchanged(&self, pointer: Id) -> bool {
        match *self.variable(pointer) {
            Expression::LocalVariable(_) => self.writes(pointer) == 0,
            Expression::GlobalVariable(global) => !self.module.global_variables[global]
                .space
                .access()
                .contains(naga::StorageAccess::STORE),
            _ => false,
        }
    }

    /// The counter of a condition `counter < bound`, or of one among several that must all hold.
    fn counter_of(&self, condition: Id) -> Option<Id> {
        match self.function.expressions[condition] {
            Expression::Binary { op: BinaryOperator::Less | BinaryOperator::LessEqual, left, right } => {
                let Expression::Load { pointer } = self.function.expressions[left] else { return None };
                let is_local = matches!(self.function.expressions[pointer], Expression::LocalVariable(_));
                (is_local && self.is_fixed(right)).then_some(pointer)
            }
            // Naga lowers `a && b` to `if a { both = b } else { both = false }`.
            Expression::Load { pointer } => self.body.iter().find_map(|statement| {
                let Statement::If { condition, reject, .. } = statement else { return None };
                let clears = |it: &Statement| {
                    matches!(*it, Statement::Store { pointer: to, value } if self.variable(to) == self.variable(pointer) && self.function.expressions[value] == Expression::Literal(Literal::Bool(false)))
                };
                (reject.iter().any(clears) && self.writes(pointer) == 2).then(|| self.counter_of(*condition))?
            }),
            _ => None,
        }
    }

    fn is_positive(&self, step: Id) -> bool {
        let value = match &self.function.expressions[step] {
            Expression::Constant(it) => {
                &self.module.global_expressions[self.module.constants[*it].init]
            }
            &Expression::Math { fun: MathFunction::Max, arg1: Some(least), .. } => {
                return self.is_positive(least);
            }
            other => other,
        };
        matches!(value, Expression::Literal(Literal::U32(1..) | Literal::I32(1..)))
    }

    fn is_bounded(&self) -> bool {
        let leaves = |statement: &Statement| match statement {
            Statement::If { condition, accept, reject }
                if accept.is_empty() && matches!(reject[..], [Statement::Break]) =>
            {
                Some(*condition)
            }
            _ => None,
        };
        let Some(at) = self.body.iter().position(|it| leaves(it).is_some()) else { return false };
        let before = Block::from_vec(self.body[..at].into());
        let may_skip = statements(&before).iter().any(|it| matches!(it, Statement::Continue));
        let Some(counter) = leaves(&self.body[at]).and_then(|it| self.counter_of(it)) else {
            return false;
        };
        let steps = |statement: &Statement| {
            let &Statement::Store { pointer, value } = statement else { return false };
            let Expression::Binary { op: BinaryOperator::Add, left, right } =
                self.function.expressions[value]
            else {
                return false;
            };
            pointer == counter
                && self.function.expressions[left] == Expression::Load { pointer }
                && self.is_positive(right)
        };
        !may_skip && self.writes(counter) == 1 && self.continuing.iter().any(steps)
    }
}

/// For each loop of a module, the name of its function and whether it is bounded.
fn loops(module: &Module) -> Vec<(String, bool)> {
    let functions = module
        .functions
        .iter()
        .map(|it| it.1)
        .chain(module.entry_points.iter().map(|it| &it.function));
    let of_function = |function| {
        let function: &Function = function;
        statements(&function.body).into_iter().filter_map(move |statement| {
            let Statement::Loop { body, continuing, .. } = statement else { return None };
            Some((function.name.clone()?, Loop { module, function, body, continuing }.is_bounded()))
        })
    };
    functions.flat_map(of_function).collect()
}

fn every_loop_counts_toward_a_bound() {
    let (mut count, mut endless) = (0, std::collections::BTreeSet::new());
    for (_, shader, module, _) in variants() {
        let loops = loops(&module);
        count += loops.len();
        endless.extend(loops.into_iter().filter(|it| !it.1).map(|it| (shader.name(), it.0)));
    }
    assert!(count > 500 && endless.is_empty(), "of {count} loops, these may not end: {endless:?}");
}

fn loops_that_may_not_end_are_found() {
    let is_bounded = |code: &str| {
        let source = format!(
            "var<private> far: u32; fn reset(p: ptr<function, u32>) {{ *p = 0u; }}
             fn f(n: u32) {{ var m = n; {code} }}"
        );
        loops(&naga::front::wgsl::parse_str(&source).unwrap()).iter().all(|it| it.1)
    };
    assert!(is_bounded(
        "for (var i = 0u; i < min(m, 2u * n) && far == 0u; i += 4u) { if i == 8u { continue; } }"
    ));
    for code in [
        "loop { if n == 0u { break; } }",
        "if n > 0u { while m != 0u { m -= 2u; } }",
        "for (var i = 0u; i < n; i += 0u) {}",
        "for (var i = 0u; i < n; i += n / 2u) {}",
        "for (var i = 0u; i < n; i += 1u) { i = 0u; }",
        "for (var i = 0u; i < n; i += 1u) { reset(&i); }",
        "for (var i = 0u; i < m; i += 1u) { m += 1u; }",
        "for (var i = 0u; i < far; i += 1u) {}",
        "for (var i = 0u; i < n || m == 0u; i += 1u) {}",
        "for (var i = 0u; i < n; m += 1u) {}",
    ] {
        assert!(!is_bounded(code), "{code}");
    }
}
