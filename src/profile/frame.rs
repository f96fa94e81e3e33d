//! One step of a call stack: a function, or the process at the stack's root.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher},
    sync::{Arc, LazyLock},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    User,
    Kernel,
}

/// Two are the same if they have the same name and module.
#[derive(Debug, Clone, Eq)]
pub struct Frame {
    /// Kept, since every frame of every sample is looked up.
    hash: u64,
    pub name: String,
    /// The file's name without its folder, or such as `[kernel]`. A process has none.
    pub module: String,
    pub mode: Mode,
    /// Otherwise the name only says where the code is.
    pub has_symbol: bool,
    /// It sets no frame pointer, so a stack goes from it to a caller of its caller.
    pub hides_caller: bool,
}

impl PartialEq for Frame {
    fn eq(&self, other: &Self) -> bool {
        (self.hash, &self.name, &self.module) == (other.hash, &other.name, &other.module)
    }
}

impl Hash for Frame {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl Frame {
    fn new(name: &str, module: &str, mode: Mode, has_symbol: bool) -> Arc<Self> {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((name, module));
        Arc::new(Self { hash, name: name.into(), module: module.into(), mode, has_symbol, hides_caller: false })
    }

    pub fn function(name: &str, module: &str, mode: Mode) -> Arc<Self> {
        Self::new(name, module, mode, true)
    }

    pub fn at_offset(module: &str, offset: u64) -> Arc<Self> {
        Self::new(&format!("{module}+{offset:#x}"), module, Mode::User, false)
    }

    /// Code of which only the module is known.
    pub fn anywhere_in(module: &str, mode: Mode) -> Arc<Self> {
        Self::new(module, module, mode, false)
    }

    /// Processes of one name are one process here, so that a thousand short-lived compilers add up.
    pub fn process(name: &str) -> Arc<Self> {
        Self::new(name, "", Mode::User, true)
    }

    /// Stands for all that was too rare to keep apart.
    pub fn rare() -> Arc<Self> {
        static RARE: LazyLock<Arc<Frame>> = LazyLock::new(|| Frame::process("[rare]"));
        RARE.clone()
    }
}

/// A function as one process runs it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Site {
    pub process: Arc<Frame>,
    pub function: Arc<Frame>,
}
