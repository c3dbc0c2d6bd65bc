//! The names that the C library or a compiler's own runtime may define.

use std::sync::LazyLock;

use addend_isa::{Os, Target};
use rustc_hash::FxHashSet;

/// ISO C and the commoner parts of POSIX.
const NAMES: &str = "\
    abort abs accept access alarm aligned_alloc asctime asprintf atexit atof atoi atol atoll bcmp bcopy bind brk \
    bsearch bzero calloc chdir chmod clearerr clock clock_gettime close closedir connect creat ctime difftime div \
    dlclose dlerror dlopen dlsym dprintf dup dup2 environ errno execl execlp execv execve execvp exit fclose fcntl \
    fdopen feof ferror fflush fgetc fgetpos fgets fileno flockfile fopen fork fprintf fputc fputs fread free freopen \
    fscanf fseek fseeko fsetpos fstat fsync ftell ftello ftruncate funlockfile fwrite getauxval getc getc_unlocked \
    getchar getcwd getdelim getenv geteuid getline getopt getpid getppid getrandom gets gettimeofday getuid gmtime \
    gmtime_r htonl htons ioctl isalnum isalpha isatty isblank iscntrl isdigit isgraph islower isprint ispunct isspace \
    isupper isxdigit kill labs ldiv listen llabs localeconv localtime localtime_r longjmp lseek lstat malloc mbstowcs \
    memalign memchr memcmp memcpy memmove memrchr memset mkdir mkstemp mktime mmap mprotect mremap munmap nanosleep \
    ntohl ntohs open opendir optarg optind pause pclose perror pipe poll popen posix_memalign pread printf putc putchar \
    puts pwrite qsort raise rand random read readdir readlink realloc realpath recv remove rename rewind rmdir sbrk \
    scanf sched_yield select send setbuf setenv setjmp setlocale setvbuf sigaction signal sleep snprintf socket sprintf \
    srand srandom sscanf stat stderr stdin stdout stpcpy strcasecmp strcat strchr strcmp strcoll strcpy strcspn strdup \
    strerror strftime strlen strncasecmp strncat strncmp strncpy strndup strnlen strpbrk strrchr strsep strspn strstr \
    strtod strtof strtok strtok_r strtol strtold strtoll strtoul strtoull syscall sysconf system tcgetattr tcsetattr \
    time times tmpfile tmpnam tolower toupper ungetc unlink usleep utimes vfprintf vprintf vsnprintf vsprintf vsscanf \
    wait waitpid wcslen wprintf write _exit _Exit _longjmp _setjmp _mcount _impure_ptr _ctype_ \
    getcontext makecontext setcontext swapcontext siglongjmp __sigsetjmp";

/// The start-up code of a bare-metal C library, which a reset handler calls.
const START_UP: &str = "_start _mainCRTStartup __main __cmsis_start";

/// Each also with `f` or `l` after it.
const MATH: &str = "\
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf exp exp2 expm1 fabs floor fma fmax fmin fmod \
    frexp hypot ldexp log log10 log1p log2 lrint lround modf nan nearbyint pow remainder rint round sin sincos sinh sqrt \
    tan tanh trunc";

const PREFIXES: &[&str] = &[
    "__aeabi_",
    "__aarch64_",
    "__gnu_",
    "__cxa_",
    "__gxx_",
    "__libc_",
    "__stack_chk_",
    "__isoc",
    "__ctype_",
    "__errno",
    "__assert",
    "__tls_",
    "__dso_",
    "__chkstk",
    "__security_",
    "__imp_",
    "__clear_cache",
    "__getauxval",
    "_Unwind_",
    "_IO_",
    "_Z",
    "pthread_",
    "sem_",
];

pub(crate) fn may_define(name: &str) -> bool {
    // Helpers are named after their operands' machine modes, as `__udivti3` and `__floatsitf` are.
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_helper = name.starts_with("__")
        && ["si", "di", "ti", "sf", "df", "tf", "_chk"].iter().any(|it| stem.ends_with(it));
    is_helper || PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || is_standard(name)
}

pub(crate) fn never_returns(name: &str) -> bool {
    [
        "abort",
        "exit",
        "_exit",
        "_Exit",
        "longjmp",
        "_longjmp",
        "pthread_exit",
        "__assert_fail",
        "__stack_chk_fail",
    ]
    .contains(&name)
}

pub(crate) fn is_standard(name: &str) -> bool {
    static KNOWN: LazyLock<FxHashSet<String>> = LazyLock::new(|| {
        let math = MATH.split(' ').flat_map(|name| ["", "f", "l"].map(|suffix| format!("{name}{suffix}")));
        NAMES.split(' ').chain(START_UP.split(' ')).map(str::to_owned).chain(math).collect()
    });
    KNOWN.contains(name.strip_suffix("64").unwrap_or(name))
}

/// What C calls a symbol. Apple's systems put `_` before each name.
pub(crate) fn c_name<'a>(target: &Target, symbol: &'a str) -> &'a str {
    symbol.strip_prefix('_').filter(|_| target.os == Os::Apple).unwrap_or(symbol)
}

pub(crate) fn main_symbol(target: &Target) -> &'static str {
    if target.os == Os::Apple { "_main" } else { "main" }
}
