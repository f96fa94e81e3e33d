//! The container or systemd unit that a cgroup's path stands for. No daemon is asked.

use serde::Serialize;
use std::fmt;

/// As `docker ps` shortens an id. Every runtime's tools take it in place of the whole.
const SHORT_ID: usize = 12;
const WHOLE_ID: usize = 64;
/// A Kubernetes pod's uid is a UUID.
const POD_UID: usize = 36;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ContainerKind {
    Docker,
    Podman,
    Kubernetes,
    /// A Kubernetes pod as a whole, which can have a quota of its own.
    Pod,
    Lxc,
    Systemd,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Container {
    pub kind: ContainerKind,
    /// The short id, or the name of the unit.
    pub id: String,
}

impl fmt::Display for Container {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let prefix = match self.kind {
            ContainerKind::Docker => "docker:",
            ContainerKind::Podman => "podman:",
            ContainerKind::Kubernetes => "k8s:",
            ContainerKind::Pod => "pod:",
            ContainerKind::Lxc => "lxc:",
            ContainerKind::Systemd => "",
        };
        write!(out, "{prefix}{}", self.id)
    }
}

/// `above` is the path of the folder's parent. A runtime that leaves cgroups to systemd names a container's folder
/// `RUNTIME-ID.scope`, and one that makes them itself names it by the id alone.
fn container_in(above: &str, folder: &str) -> Option<Container> {
    if let Some(name) = folder.strip_prefix("lxc.payload.") {
        return Some(Container { kind: ContainerKind::Lxc, id: name.into() });
    }
    let name = folder.strip_suffix(".scope").unwrap_or(folder);
    let (runtime, id) = name.rsplit_once(['-', ':']).unwrap_or(("", name));
    // conmon is the process that watches a container from outside.
    if id.len() != WHOLE_ID || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) || runtime.ends_with("conmon") {
        return None;
    }
    let kind = match runtime {
        _ if above.contains("kubepods") || runtime.contains("kubepods") => ContainerKind::Kubernetes,
        "libpod" => ContainerKind::Podman,
        "docker" => ContainerKind::Docker,
        "" if above.ends_with("/docker") => ContainerKind::Docker,
        _ => return None,
    };
    Some(Container { kind, id: id[..SHORT_ID].into() })
}

/// systemd keeps `-` for its own hierarchy, so the kubelet writes a uid with `_` there.
fn pod_in(above: &str, folder: &str) -> Option<Container> {
    let (_, uid) = folder.strip_suffix(".slice").unwrap_or(folder).rsplit_once("pod")?;
    let is_pod = above.contains("kubepods") && uid.len() == POD_UID;
    is_pod.then(|| Container { kind: ContainerKind::Pod, id: uid.replace('_', "-") })
}

fn unit_in(_above: &str, folder: &str) -> Option<Container> {
    let is_unit = [".service", ".scope", ".slice"].iter().any(|suffix| folder.ends_with(suffix));
    is_unit.then(|| Container { kind: ContainerKind::Systemd, id: folder.replace("\\x2d", "-") })
}

impl Container {
    /// The innermost container, or else the innermost unit. The units inside a container are its own affair.
    pub fn of_cgroup(path: &str) -> Option<Self> {
        for find_in in [container_in, pod_in, unit_in] {
            let mut rest = path;
            while let Some((above, folder)) = rest.rsplit_once('/') {
                if let Some(found) = find_in(above, folder) {
                    return Some(found);
                }
                rest = above;
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runtime_is_known_by_its_path() {
        let id = "4f3a2b1c9d0e".to_owned() + &"7".repeat(52);
        let pod =
            "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod0a1b2c3d_1111_2222_3333_444455556666.slice";
        for (path, expected) in [
            ("/system.slice/docker-ID.scope", "docker:4f3a2b1c9d0e"),
            ("/docker/ID", "docker:4f3a2b1c9d0e"),
            ("/docker/ID/system.slice/cron.service", "docker:4f3a2b1c9d0e"),
            ("/machine.slice/libpod-ID.scope/container", "podman:4f3a2b1c9d0e"),
            ("/libpod_parent/libpod-ID", "podman:4f3a2b1c9d0e"),
            ("/machine.slice/libpod-conmon-ID.scope", "libpod-conmon-ID.scope"),
            ("POD/cri-containerd-ID.scope", "k8s:4f3a2b1c9d0e"),
            ("POD/crio-ID.scope", "k8s:4f3a2b1c9d0e"),
            ("POD/docker-ID.scope", "k8s:4f3a2b1c9d0e"),
            ("/kubepods/besteffort/pod0a1b2c3d-1111-2222-3333-444455556666/ID", "k8s:4f3a2b1c9d0e"),
            ("/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:ID", "k8s:4f3a2b1c9d0e"),
            ("POD", "pod:0a1b2c3d-1111-2222-3333-444455556666"),
            ("/lxc.payload.web/system.slice/nginx.service", "lxc:web"),
            ("/system.slice/nginx.service", "nginx.service"),
            ("/user.slice/user-1000.slice/user@1000.service/app.slice/app-my\\x2dedit.scope", "app-my-edit.scope"),
            ("/jobs/ID", ""),
            ("/docker/名名名名名名名名名名名名名名名名名名名名名a", ""),
            ("/", ""),
        ] {
            let found = Container::of_cgroup(&path.replace("POD", pod).replace("ID", &id));
            assert_eq!(found.map(|found| found.to_string()).unwrap_or_default(), expected.replace("ID", &id), "{path}");
        }
    }
}
