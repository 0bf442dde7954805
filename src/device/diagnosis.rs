//! Finds cards that a Linux system has and wgpu does not offer, and works out what is missing.
//!
//! Windows and macOS install the graphics API with the card's driver, so the case is Linux's alone.

use std::fs;
use std::path::{Path, PathBuf};

use super::adapters::{Adapter, AdapterKind, Problem};

const NVIDIA: u32 = 0x10de;
const VENDORS: [(u32, &str); 3] = [(NVIDIA, "NVIDIA"), (0x1002, "AMD"), (0x8086, "Intel")];
const LIBRARY_FOLDERS: [&str; 7] = [
    "usr/lib/x86_64-linux-gnu",
    "usr/lib/aarch64-linux-gnu",
    "usr/lib64",
    "usr/lib",
    "usr/local/lib",
    "usr/local/nvidia/lib64",
    "usr/lib64-nvidia",
];
const DRIVER_FILE_FOLDERS: [&str; 2] = ["usr/share/vulkan/icd.d", "etc/vulkan/icd.d"];
/// Where GPU containers mount NVIDIA's driver. The Vulkan loader does not look there.
const CONTAINER_DRIVER: &str = "usr/local/nvidia/share";

pub(super) fn cards_without_adapter(adapters: &[Adapter]) -> Vec<Problem> {
    if !cfg!(target_os = "linux") {
        return Vec::new();
    }
    let hardware = adapters.iter().filter(|adapter| adapter.kind() != AdapterKind::Software);
    let served: Vec<_> = hardware.map(|adapter| adapter.vendor).collect();
    System { root: Path::new("/"), loader_answered: !adapters.is_empty() }.problems(&served)
}

struct System<'a> {
    root: &'a Path,
    loader_answered: bool,
}

impl System<'_> {
    /// One problem for each vendor that has a card here and is not among the `served`.
    fn problems(&self, served: &[u32]) -> Vec<Problem> {
        let problem = |card: String, (reason, fix): (&str, String)| Problem {
            card,
            reason: reason.into(),
            fix,
        };
        if served.is_empty() && self.has("dev/dxg") {
            let reason = "WSL passes it to Linux through DX12, without a Vulkan driver";
            let fix = "run the Windows build of Tilewise, which uses the card directly";
            return vec![problem("the GPU of this WSL system".into(), (reason, fix.into()))];
        }
        let unserved = VENDORS.iter().filter(|(id, _)| !served.contains(id) && self.has_card(*id));
        unserved.map(|&(id, name)| problem(format!("an {name} GPU"), self.cause(id))).collect()
    }

    fn cause(&self, vendor: u32) -> (&'static str, String) {
        if !self.loader_answered && !self.has_library("libvulkan.so.1") {
            let fix = "install it: `apt install libvulkan1` or `dnf install vulkan-loader`";
            return ("the Vulkan loader is not installed", fix.into());
        }
        if vendor != NVIDIA {
            let fix = "install the package `mesa-vulkan-drivers`, and make sure that this user \
                       may open /dev/dri/renderD* (usually through the group `render`)";
            return ("no Vulkan driver offers it", fix.into());
        }
        if !self.has("dev/nvidiactl") {
            let fix = "install NVIDIA's driver; give a container the card with `--gpus all`";
            return ("NVIDIA's kernel driver is not loaded", fix.into());
        }
        if !self.has_library("libGLX_nvidia.so.0") && !self.has_library("libEGL_nvidia.so.0") {
            let fix = "install the driver's graphics libraries (`libnvidia-gl-VERSION` on \
                       Ubuntu); start a container with NVIDIA_DRIVER_CAPABILITIES=all";
            return ("only the CUDA part of NVIDIA's driver is installed", fix.into());
        }
        if !self.has_library("libEGL.so.1") {
            let fix = "install it: `apt install libegl1` or `dnf install libglvnd-egl`";
            return ("NVIDIA's Vulkan driver needs libEGL, which is not installed", fix.into());
        }
        let registered =
            DRIVER_FILE_FOLDERS.iter().flat_map(|folder| self.list(folder)).any(|file| {
                file.file_name().is_some_and(|name| name.to_string_lossy().contains("nvidia"))
            });
        let unregistered = "the Vulkan loader has no driver file for it";
        if registered {
            let fix = "run with VK_LOADER_DEBUG=error to see why; after a driver update, reboot";
            ("NVIDIA's Vulkan driver did not start", fix.into())
        } else if self.has(&format!("{CONTAINER_DRIVER}/vulkan/icd.d/nvidia_icd.json")) {
            let fix = format!(
                "export VK_DRIVER_FILES=/{CONTAINER_DRIVER}/vulkan/icd.d/nvidia_icd.json \
                 __EGL_VENDOR_LIBRARY_FILENAMES=/{CONTAINER_DRIVER}/glvnd/egl_vendor.d/10_nvidia.json"
            );
            (unregistered, fix)
        } else {
            let file = r#"{"file_format_version":"1.0.0","ICD":{"library_path":"libEGL_nvidia.so.0","api_version":"1.3.0"}}"#;
            (unregistered, format!("save this as /etc/vulkan/icd.d/nvidia_icd.json: {file}"))
        }
    }

    fn has_card(&self, vendor: u32) -> bool {
        let field = |device: &Path, name| fs::read_to_string(device.join(name)).unwrap_or_default();
        // PCI class 0x03 is that of display controllers, with or without a display.
        let on_bus = self.list("sys/bus/pci/devices").iter().any(|device| {
            field(device, "class").starts_with("0x03")
                && field(device, "vendor").trim() == format!("{vendor:#06x}")
        });
        on_bus || (vendor == NVIDIA && self.has("dev/nvidiactl"))
    }

    fn has_library(&self, name: &str) -> bool {
        LIBRARY_FOLDERS.iter().any(|folder| self.has(&format!("{folder}/{name}")))
    }

    fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    fn list(&self, folder: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(root: &Path, path: &str, content: &str) {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[test]
    fn each_missing_piece_of_an_nvidia_setup_is_named_in_turn() {
        let root = tempfile::tempdir().unwrap();
        let system = System { root: root.path(), loader_answered: false };
        assert_eq!(system.problems(&[]), []);
        put(root.path(), "sys/bus/pci/devices/a/class", "0x030200\n");
        for (installed, advice) in [
            ("sys/bus/pci/devices/a/vendor", "libvulkan1"),
            ("usr/lib64/libvulkan.so.1", "--gpus all"),
            ("dev/nvidiactl", "NVIDIA_DRIVER_CAPABILITIES"),
            ("usr/lib64/libEGL_nvidia.so.0", "libegl1"),
            ("usr/lib64/libEGL.so.1", "save this as"),
            ("usr/local/nvidia/share/vulkan/icd.d/nvidia_icd.json", "export VK_DRIVER_FILES"),
            ("etc/vulkan/icd.d/nvidia_icd.json", "VK_LOADER_DEBUG"),
        ] {
            put(root.path(), installed, "0x10de\n");
            let problems = system.problems(&[]);
            assert!(problems[0].fix().contains(advice), "{installed}: {problems:?}");
        }
        assert_eq!(system.problems(&[NVIDIA]), []);
    }

    #[test]
    fn only_display_controllers_count_as_cards() {
        let root = tempfile::tempdir().unwrap();
        let system = System { root: root.path(), loader_answered: true };
        put(root.path(), "sys/bus/pci/devices/a/vendor", "0x8086\n");
        put(root.path(), "sys/bus/pci/devices/a/class", "0x060000\n");
        assert_eq!(system.problems(&[]), []);
        put(root.path(), "sys/bus/pci/devices/a/class", "0x030000\n");
        assert!(system.problems(&[])[0].fix().contains("mesa-vulkan-drivers"));
    }

    #[test]
    fn wsl_is_sent_to_the_windows_build() {
        let root = tempfile::tempdir().unwrap();
        put(root.path(), "dev/dxg", "");
        let problems = System { root: root.path(), loader_answered: true }.problems(&[]);
        assert!(problems[0].fix().contains("Windows"));
    }
}
