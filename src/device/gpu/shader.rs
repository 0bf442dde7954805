//! Composes a WGSL module from a file, its imports, and declarations written in Rust.
//!
//! A line `// import common/wide` in a shader pulls in `shaders/common/wide.wgsl`, once.

use std::fmt::Write;

use bytemuck::Pod;

/// A file under `shaders/`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ShaderFile {
    pub name: &'static str,
    pub text: fn() -> &'static str,
}

/// The [`ShaderFile`] with this name, which is part of the program.
#[cfg(not(any(target_arch = "wasm32", all(feature = "internals", debug_assertions))))]
macro_rules! wgsl {
    ($name:literal) => {
        $crate::device::gpu::shader::ShaderFile {
            name: $name,
            text: || include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl")),
        }
    };
}

/// A page downloads a shader without its comments.
#[cfg(target_arch = "wasm32")]
macro_rules! wgsl {
    ($name:literal) => {
        $crate::device::gpu::shader::ShaderFile {
            name: $name,
            text: || {
                const TEXT: &str =
                    include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl"));
                static BARE: ([u8; TEXT.len()], usize) =
                    $crate::device::gpu::comments::stripped(TEXT);
                str::from_utf8(&BARE.0[..BARE.1]).expect("it is cut between characters")
            },
        }
    };
}

/// This crate's own tests read a shader as they run, so that editing one needs no new build.
#[cfg(all(not(target_arch = "wasm32"), feature = "internals", debug_assertions))]
macro_rules! wgsl {
    ($name:literal) => {
        $crate::device::gpu::shader::ShaderFile {
            name: $name,
            text: || {
                const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl");
                static TEXT: std::sync::OnceLock<String> = std::sync::OnceLock::new();
                TEXT.get_or_init(|| std::fs::read_to_string(PATH).expect(PATH))
            },
        }
    };
}
pub(crate) use wgsl;

/// What any shader may import.
const COMMON: [ShaderFile; 7] = [
    wgsl!("common/arithmetic"),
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

/// A parameter that is always 0, which a shader's compiler cannot know. A kernel that imports
/// `common/arithmetic` has one called `zero`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, Pod, bytemuck::Zeroable)]
pub(crate) struct Zero(u32);

impl Field for Zero {
    fn wgsl() -> String {
        u32::wgsl()
    }
}

/// Four words that may be indexed within uniform parameters, where they must start at a multiple of 16 bytes.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, Pod, bytemuck::Zeroable)]
pub(crate) struct Quad(pub [u32; 4]);

impl Field for Quad {
    fn wgsl() -> String {
        "vec4<u32>".into()
    }
}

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

        impl $crate::device::gpu::shader::Field for $name {
            fn wgsl() -> String {
                stringify!($name).into()
            }
        }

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
    main: ShaderFile,
    /// The files that make it this variant.
    definitions: Vec<ShaderFile>,
    importable: Vec<ShaderFile>,
    constants: String,
    structs: Vec<Layout>,
}

impl Shader {
    pub(crate) fn new(main: ShaderFile) -> Self {
        let (definitions, constants, structs) = Default::default();
        Self { main, definitions, importable: COMMON.into(), constants, structs }
            .constant("FAULT_BOUND", FAULT_BOUND)
            .constant("FAULT_OVERFLOW", FAULT_OVERFLOW)
    }

    /// Adds a file that defines what the kernel leaves open, such as an objective's derivatives.
    pub(crate) fn with(mut self, definition: ShaderFile) -> Self {
        self.definitions.push(definition);
        self
    }

    /// Asks for some `extensions` of WGSL, which has to come first.
    pub(crate) fn enable(mut self, extensions: &str) -> Self {
        self.constants.insert_str(0, &format!("enable {extensions};\n"));
        self
    }

    /// Makes more files importable.
    pub(crate) fn importable(mut self, sources: &[ShaderFile]) -> Self {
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
        let mut files = [&[self.main], &self.definitions[..]].concat();
        let mut next = 0;
        while let Some(&file) = files.get(next) {
            for name in (file.text)().lines().filter_map(|line| line.strip_prefix("// import ")) {
                if files.iter().all(|file| file.name != name) {
                    files.extend(self.importable.iter().find(|source| source.name == name));
                }
            }
            module.push_str((file.text)());
            next += 1;
        }
        module
    }

    /// For each storage buffer, in binding order, whether the kernel only reads it.
    pub fn read_only_buffers(&self) -> Vec<bool> {
        let declarations = (self.main.text)().lines().filter(|line| line.starts_with("@group(0)"));
        let storage = declarations.filter(|line| line.contains("var<storage"));
        storage.map(|line| !line.contains("read_write")).collect()
    }
}
