//! Every variant of every kernel, checked without a GPU.

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Module, StorageAccess, TypeInner};
use tilewise::internals::{Limits, Shader, shaders};

use crate::harness::tests;

tests! {
    plain: [
        every_variant_translates_to_spirv_msl_and_hlsl,
        shared_structs_have_the_layout_of_rust,
        every_variant_stays_within_its_limits,
        bind_group_layouts_match_the_shaders,
    ];
}

/// Also validates it, with no optional capability unless it asks for matrices.
pub(super) fn parsed(wgsl: &str) -> (Module, ModuleInfo) {
    let module = naga::front::wgsl::parse_str(wgsl);
    let module = module.unwrap_or_else(|error| panic!("{}", error.emit_to_string(wgsl)));
    let mut allowed = Capabilities::empty();
    allowed
        .set(Capabilities::SHADER_FLOAT16 | Capabilities::COOPERATIVE_MATRIX, has_matrices(wgsl));
    let info = Validator::new(ValidationFlags::all(), allowed).validate(&module);
    (module, info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(wgsl))))
}

fn has_matrices(wgsl: &str) -> bool {
    wgsl.starts_with("enable f16, wgpu_cooperative_matrix;")
}

pub(super) fn variants() -> impl Iterator<Item = (Limits, Shader, Module, ModuleInfo)> {
    let larger = [(256, 0), (512, 8), (1024, 16)].map(|(invocations, matrix_side)| Limits {
        invocations,
        matrix_side,
        workgroup_bytes: 32 << 10,
        ..Limits::BASELINE
    });
    [Limits::BASELINE].into_iter().chain(larger).flat_map(|limits| {
        shaders(&limits).into_iter().map(move |shader| {
            let (module, info) = parsed(&shader.wgsl());
            (limits, shader, module, info)
        })
    })
}

fn every_variant_translates_to_spirv_msl_and_hlsl() {
    for (_, shader, module, info) in variants() {
        assert!(!spv::write_vec(&module, &info, &Default::default(), None).unwrap().is_empty());

        let lang_version = if has_matrices(&shader.wgsl()) { (2, 3) } else { (2, 0) };
        let options = msl::Options { lang_version, ..Default::default() };
        let (_, translation) =
            msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(translation.entry_point_names[0].is_ok(), "{}", shader.name());

        if has_matrices(&shader.wgsl()) {
            continue;
        }
        // Shader model 5.1 is that of FXC.
        let options = hlsl::Options { shader_model: hlsl::ShaderModel::V5_1, ..Default::default() };
        let (mut source, pipeline) = (String::new(), Default::default());
        let reflection = hlsl::Writer::new(&mut source, &options, &pipeline)
            .write(&module, &info, None)
            .unwrap();
        assert!(reflection.entry_point_names[0].is_ok(), "{}", shader.name());
    }
}

fn shared_structs_have_the_layout_of_rust() {
    for (_, shader, module, _) in variants() {
        assert!(!shader.structs().is_empty());
        for rust in shader.structs() {
            let (_, found) =
                module.types.iter().find(|(_, it)| it.name.as_deref() == Some(rust.name)).unwrap();
            let TypeInner::Struct { members, span } = &found.inner else {
                panic!("{} is no struct", rust.name)
            };
            let offsets = members
                .iter()
                .map(|member| (member.name.as_deref().unwrap(), member.offset as usize));
            assert!(
                offsets.eq(rust.fields.iter().map(|(name, _, offset)| (*name, *offset))),
                "{}",
                rust.name
            );
            assert_eq!(*span as usize, rust.size, "{}", rust.name);
        }
    }
}

fn every_variant_stays_within_its_limits() {
    for (limits, shader, module, _) in variants() {
        let shared =
            module.global_variables.iter().filter(|(_, it)| it.space == AddressSpace::WorkGroup);
        let bytes = shared
            .map(|(_, it)| module.types[it.ty].inner.size(module.to_ctx()).next_multiple_of(16));
        assert!(bytes.sum::<u32>() <= limits.workgroup_bytes, "{}", shader.name());
        assert!(
            module.entry_points[0].workgroup_size.iter().product::<u32>() <= limits.invocations
        );
        assert!(shader.read_only_buffers().len() <= 8, "{}", shader.name());
    }
}

fn bind_group_layouts_match_the_shaders() {
    for (_, shader, module, _) in variants() {
        let found = module.global_variables.iter().filter_map(|(_, it)| match it.space {
            AddressSpace::Storage { access } => {
                Some((it.binding?.binding, !access.contains(StorageAccess::STORE)))
            }
            _ => None,
        });
        assert!(found.eq((1..).zip(shader.read_only_buffers())), "{}", shader.name());
    }
}
