//! The little that C++ needs at run time if it throws nothing and uses only the library's templates.

use super::Returned::{Int, Nothing};
use super::{Function, misuse};
use crate::Fault;

pub(super) const FUNCTIONS: &[Function] = &[
    // The first byte of a static variable's guard says that it has been initialized.
    ("__cxa_guard_acquire", |c| {
        let guard = c.word()?;
        Ok(Int((c.memory().byte(guard)? == 0).into()))
    }),
    ("__cxa_guard_release", |c| {
        let guard = c.word()?;
        Ok(c.memory().store(guard, 1, 1).map(|()| Nothing)?)
    }),
    ("__cxa_guard_abort _ZNSt9exceptionD2Ev", |_| Ok(Nothing)),
    ("__cxa_pure_virtual", |_| Err(misuse("a pure virtual function was called"))),
    ("_ZSt9terminatev", |c| c.abort(Fault::Signal(6))),
    (
        "__cxa_allocate_exception __cxa_free_exception __cxa_throw __cxa_rethrow __cxa_begin_catch __cxa_end_catch \
         _ZSt17__throw_bad_allocv _ZSt28__throw_bad_array_new_lengthv _ZSt25__throw_bad_function_callv \
         _ZSt20__throw_length_errorPKc _ZSt19__throw_logic_errorPKc _ZSt20__throw_out_of_rangePKc \
         _ZSt24__throw_out_of_range_fmtPKcz",
        |_| Err(Fault::Unsupported("throwing a C++ exception".to_owned()).into()),
    ),
];

/// Names for a variable that stays zero. Of the tables for type information, only the addresses are used.
pub(super) const ZEROS: &str = "__dso_handle _FE_DFL_ENV __libc_single_threaded _ZTISt9exception _ZTVSt9exception \
    _ZTVN10__cxxabiv117__class_type_infoE _ZTVN10__cxxabiv120__si_class_type_infoE \
    _ZTVN10__cxxabiv121__vmi_class_type_infoE";
