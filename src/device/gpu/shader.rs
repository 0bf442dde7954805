//! Composes a WGSL module from a file, its imports, and declarations written in Rust.
//!
//! A line `// import common/wide` in a shader pulls in `shaders/common/wide.wgsl`, once.

use std::fmt::Write;

use bytemuck::Pod;

/// A file under `shaders/`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source {
    pub name: &'static str,
    pub text: &'static str,
}

/// The [`Source`] with this name.
macro_rules! wgsl {
    ($name:literal) => {
        $crate::device::gpu::shader::Source {
            name: $name,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl")),
        }
    };
}
pub(crate) use wgsl;

/// What any shader may import.
const COMMON: [Source; 6] = [
    wgsl!("common/float_bits"),
    wgsl!("common/grid"),
    wgsl!("common/key_hash"),
    wgsl!("common/random"),
    wgsl!("common/status"),
    wgsl!("common/wide"),
];

/// A bit of the status word: a loop or list reached a bound that valid input cannot reach.
pub(crate) const FAULT_BOUND: u32 = 1;
/// A bit of the status word: a float left the finite range.
pub(crate) const FAULT_OVERFLOW: u32 = 2;

/// A type that a shared struct can hold.
pub(crate) trait Field {
    fn wgsl() -> String;
}

macro_rules! scalar_fields {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn wgsl() -> String {
                stringify!($type).into()
            }
        }
    )*};
}
scalar_fields!(u32, i32, f32);

impl<T: Field, const N: usize> Field for [T; N] {
    fn wgsl() -> String {
        format!("array<{}, {N}>", T::wgsl())
    }
}

/// A struct as Rust lays it out.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Its name in both languages.
    pub name: &'static str,
    /// Its size in bytes.
    #[cfg_attr(not(feature = "internals"), expect(dead_code, reason = "a test checks it"))]
    pub size: usize,
    /// The name, WGSL type and byte offset of each field.
    pub fields: Vec<(&'static str, String, usize)>,
}

/// A struct that is declared with [`shared_struct`].
pub(crate) trait Shared: Pod + Send + Sync {
    fn layout() -> Layout;
}

/// Declares a struct in Rust, which [`Shader::declare`] can emit into WGSL.
macro_rules! shared_struct {
    ($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
        pub(crate) struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl $crate::device::gpu::shader::Shared for $name {
            fn layout() -> $crate::device::gpu::shader::Layout {
                $crate::device::gpu::shader::Layout {
                    name: stringify!($name),
                    size: size_of::<Self>(),
                    fields: vec![$((
                        stringify!($field),
                        <$type as $crate::device::gpu::shader::Field>::wgsl(),
                        std::mem::offset_of!(Self, $field),
                    )),*],
                }
            }
        }
    };
}
pub(crate) use shared_struct;

/// One variant of one kernel. Its entry point is `main`, binding 0 is its uniform parameters, and
/// storage buffers follow from binding 1.
#[derive(Clone, Debug)]
pub struct Shader {
    main: Source,
    importable: Vec<Source>,
    constants: String,
    structs: Vec<Layout>,
}

impl Shader {
    pub(crate) fn new(main: Source) -> Self {
        Self { main, importable: COMMON.into(), constants: String::new(), structs: Vec::new() }
            .constant("FAULT_BOUND", FAULT_BOUND)
            .constant("FAULT_OVERFLOW", FAULT_OVERFLOW)
    }

    /// Makes more files importable.
    pub(crate) fn importable(mut self, sources: &[Source]) -> Self {
        self.importable.extend(sources);
        self
    }

    pub(crate) fn constant(mut self, name: &str, value: u32) -> Self {
        let _ = writeln!(self.constants, "const {name} = {value}u;");
        self
    }

    pub(crate) fn constants<'a>(self, constants: impl IntoIterator<Item = (&'a str, u32)>) -> Self {
        constants.into_iter().fold(self, |shader, (name, value)| shader.constant(name, value))
    }

    pub(crate) fn declare<T: Shared>(mut self) -> Self {
        self.structs.push(T::layout());
        self
    }

    /// The path of its file under `shaders/`, without the extension.
    pub fn name(&self) -> &'static str {
        self.main.name
    }

    /// The structs that it shares with Rust.
    pub fn structs(&self) -> &[Layout] {
        &self.structs
    }

    /// The whole module.
    pub fn wgsl(&self) -> String {
        let mut module = self.constants.clone();
        for layout in self.structs() {
            let fields = layout.fields.iter().map(|(name, wgsl, _)| format!("{name}: {wgsl}"));
            let fields = fields.collect::<Vec<_>>().join(", ");
            let _ = writeln!(module, "struct {} {{ {fields} }}", layout.name);
        }
        // WGSL declarations may come in any order. An unknown import shows as an unknown name.
        let mut files = vec![self.main];
        let mut next = 0;
        while let Some(&file) = files.get(next) {
            for name in file.text.lines().filter_map(|line| line.strip_prefix("// import ")) {
                if files.iter().all(|file| file.name != name) {
                    files.extend(self.importable.iter().find(|source| source.name == name));
                }
            }
            module.push_str(file.text);
            next += 1;
        }
        module
    }

    /// For each storage buffer, in binding order, whether the kernel only reads it.
    pub fn read_only_buffers(&self) -> Vec<bool> {
        let declarations = self.main.text.lines().filter(|line| line.starts_with("@group(0)"));
        let storage = declarations.filter(|line| line.contains("var<storage"));
        storage.map(|line| !line.contains("read_write")).collect()
    }
}
