//! Loads libpfm4, and wraps the four functions of it that we call.

use libloading::Library;
use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    ops::Range,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

pub const IS_STATIC: bool = cfg!(target_feature = "crt-static");
const FILE_NAME: &CStr = c"libpfm.so.4";
/// PFM_PLM0 and PFM_PLM3: kernel and user mode.
const ALL_MODES: c_int = 0x1 | 0x8;
/// PFM_OS_NONE asks for the hardware's own registers, not for a `perf_event_attr`.
const OS_NONE: c_int = 0;
const ATTRIBUTE_IS_MASK: c_int = 1;
/// libpfm4 numbers its PMUs, in the hundreds so far.
const PMU_NUMBERS: Range<c_int> = 0..2048;

// These mirror pfmlib.h. A `size` of zero asks for the first version of each, which never changes.
#[repr(C)]
#[derive(Default)]
struct PfmPmuInfo {
    name: *const c_char,
    description: *const c_char,
    size: usize,
    pmu: c_int,
    pmu_type: c_int,
    events: c_int,
    first_event: c_int,
    rest: [c_int; 4],
}

#[repr(C)]
#[derive(Default)]
struct PfmEventInfo {
    name: *const c_char,
    description: *const c_char,
    equivalent: *const c_char,
    size: usize,
    code: u64,
    pmu: c_int,
    data_type: c_int,
    index: c_int,
    attributes: c_int,
    rest: [c_int; 2],
}

#[repr(C)]
#[derive(Default)]
struct PfmAttributeInfo {
    name: *const c_char,
    description: *const c_char,
    equivalent: *const c_char,
    size: usize,
    code: u64,
    attribute_type: c_int,
    rest: [c_int; 3],
    default: u64,
}

#[repr(C)]
struct PfmEncodeArgs {
    codes: *mut u64,
    full_name: *mut *mut c_char,
    size: usize,
    count: c_int,
    index: c_int,
}

pub struct Encoded {
    /// The value of the event select register, such as PERFEVTSEL.
    pub value: u64,
    /// The value of a second register, which off-core and latency events have.
    pub extra: u64,
    /// For `Pfm::describe`.
    pub index: c_int,
}

pub enum EncodeError {
    MasksConflict,
    MaskMissing,
    BadValue,
    Unknown,
}

#[derive(Default)]
pub struct PfmEvent {
    pub name: String,
    pub about: String,
    pub masks: Vec<PfmMask>,
}

pub struct PfmMask {
    pub name: String,
    pub about: String,
}

pub struct Pfm {
    encode: unsafe extern "C" fn(*const c_char, c_int, c_int, *mut c_void) -> c_int,
    pmu_info: unsafe extern "C" fn(c_int, *mut PfmPmuInfo) -> c_int,
    event_info: unsafe extern "C" fn(c_int, c_int, *mut PfmEventInfo) -> c_int,
    attribute_info: unsafe extern "C" fn(c_int, c_int, c_int, *mut PfmAttributeInfo) -> c_int,
    /// `uselocale`, of the C library that libpfm4 runs on.
    use_locale: unsafe extern "C" fn(isize) -> isize,
    _library: Library,
}

static PFM: LazyLock<Option<Mutex<Pfm>>> = LazyLock::new(|| Pfm::load().map(Mutex::new));

/// `None` if libpfm4 is not installed, or this build cannot load it.
pub fn library() -> Option<MutexGuard<'static, Pfm>> {
    const LC_GLOBAL_LOCALE: isize = -1;
    let pfm = PFM.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
    // A second copy of glibc sets up its tables for `isdigit` and the like only in the thread that loaded it.
    // SAFETY: this only points the calling thread at the global locale.
    unsafe { (pfm.use_locale)(LC_GLOBAL_LOCALE) };
    Some(pfm)
}

/// libpfm4 encodes only for the processor that it detects, unless its environment says otherwise. We need other
/// processors for `--arch`, and models newer than its detection. Changing our environment is unsafe beside other
/// threads, so it is loaded with a copy of glibc of its own, which gets an environment of its own.
#[cfg(all(target_env = "gnu", not(target_feature = "crt-static")))]
fn open() -> Option<Library> {
    // SAFETY: the name is a C string, and libpfm4 runs nothing when it is loaded.
    let handle = unsafe { libc::dlmopen(libc::LM_ID_NEWLM, FILE_NAME.as_ptr(), libc::RTLD_NOW) };
    if handle.is_null() {
        return None;
    }
    let environment = Box::leak(Box::new([c"LIBPFM_ENCODE_INACTIVE=1".as_ptr(), std::ptr::null()]));
    // SAFETY: the handle is open. `environ` is found in the new copy of glibc, which nothing else uses yet, and the
    // list that it gets ends with a null pointer and is never freed.
    unsafe {
        let library = Library::from(libloading::os::unix::Library::from_raw(handle));
        **library.get::<*mut *const *const c_char>(b"environ").ok()? = environment.as_ptr();
        Some(library)
    }
}

/// Other C libraries cannot be loaded twice, so there libpfm4 knows only the processor that it detects.
#[cfg(not(all(target_env = "gnu", not(target_feature = "crt-static"))))]
fn open() -> Option<Library> {
    if IS_STATIC {
        return None;
    }
    // SAFETY: libpfm4 runs nothing when it is loaded.
    unsafe { Library::new(FILE_NAME.to_str().ok()?) }.ok()
}

fn owned(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: libpfm4's names and descriptions are static C strings, and the library is never unloaded.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

impl Pfm {
    fn load() -> Option<Self> {
        let library = open()?;
        // SAFETY: each signature is that of pfmlib.h or locale.h.
        unsafe {
            let initialize = *library.get::<unsafe extern "C" fn() -> c_int>(b"pfm_initialize").ok()?;
            if initialize() != 0 {
                return None;
            }
            Some(Self {
                encode: *library.get(b"pfm_get_os_event_encoding").ok()?,
                pmu_info: *library.get(b"pfm_get_pmu_info").ok()?,
                event_info: *library.get(b"pfm_get_event_info").ok()?,
                attribute_info: *library.get(b"pfm_get_event_attr_info").ok()?,
                use_locale: *library.get(b"uselocale").ok()?,
                _library: library,
            })
        }
    }

    pub fn encode(&self, pmu: &str, name: &str) -> Result<Encoded, EncodeError> {
        let name = CString::new(format!("{pmu}::{name}")).map_err(|_| EncodeError::BadValue)?;
        let mut codes = [0u64; 8];
        let mut args =
            PfmEncodeArgs { codes: codes.as_mut_ptr(), full_name: std::ptr::null_mut(), size: 0, count: 8, index: 0 };
        // SAFETY: `name` is a C string, and `args` points to as many codes as it says.
        let status = unsafe { (self.encode)(name.as_ptr(), ALL_MODES, OS_NONE, (&raw mut args).cast()) };
        // PFM_ERR_FEATCOMB, PFM_ERR_UMASK and PFM_ERR_ATTR_VAL.
        match status {
            0 => Ok(Encoded { value: codes[0], extra: codes[1], index: args.index }),
            -5 => Err(EncodeError::MasksConflict),
            -6 => Err(EncodeError::MaskMissing),
            -9 => Err(EncodeError::BadValue),
            _ => Err(EncodeError::Unknown),
        }
    }

    /// Every event of a PMU; none if this version of libpfm4 does not have it.
    pub fn events_of(&self, pmu: &str) -> Vec<PfmEvent> {
        for number in PMU_NUMBERS {
            let mut info = PfmPmuInfo::default();
            // SAFETY: `info` is a zeroed pfm_pmu_info_t; an unknown number gives an error.
            if unsafe { (self.pmu_info)(number, &raw mut info) } == 0 && owned(info.name) == pmu {
                // A PMU's events have consecutive indices.
                return (info.first_event..info.first_event + info.events).filter_map(|at| self.describe(at)).collect();
            }
        }
        Vec::new()
    }

    pub fn describe(&self, index: c_int) -> Option<PfmEvent> {
        let mut event = PfmEventInfo::default();
        // SAFETY: `event` is a zeroed pfm_event_info_t; an unknown index gives an error.
        if unsafe { (self.event_info)(index, OS_NONE, &raw mut event) } != 0 {
            return None;
        }
        let mut masks = Vec::new();
        for number in 0..event.attributes {
            let mut info = PfmAttributeInfo::default();
            // SAFETY: `info` is a zeroed pfm_event_attr_info_t, and `number` is below the event's count.
            let status = unsafe { (self.attribute_info)(index, number, OS_NONE, &raw mut info) };
            if status == 0 && info.attribute_type == ATTRIBUTE_IS_MASK {
                masks.push(PfmMask { name: owned(info.name), about: owned(info.description) });
            }
        }
        Some(PfmEvent { name: owned(event.name), about: owned(event.description), masks })
    }
}
