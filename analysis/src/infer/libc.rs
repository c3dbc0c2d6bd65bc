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

/// The rest of POSIX, and what glibc, newlib and Apple's library add to it.
const MORE_NAMES: &str = "\
    accept4 alphasort arc4random arc4random_uniform asctime_r at_quick_exit backtrace backtrace_symbols basename btowc \
    cfgetispeed cfgetospeed cfmakeraw cfsetispeed cfsetospeed cfsetspeed chown chroot clock_getres clock_nanosleep \
    clock_settime closelog confstr ctime_r daemon dirfd dirname dladdr drand48 dup3 epoll_create epoll_create1 epoll_ctl \
    epoll_wait errx eventfd execle execvpe explicit_bzero faccessat fchdir fchmod fchown fdatasync fdopendir feclearexcept \
    fegetenv fegetround fesetenv fesetround fetestexcept ffs ffsl ffsll fgetwc fgetws flock fmemopen fnmatch fpurge fputwc \
    fputws freeaddrinfo freeifaddrs fstatat fwprintf gai_strerror getaddrinfo getchar_unlocked getegid getentropy getgid \
    getgrgid getgrnam gethostbyname gethostname getifaddrs getitimer getlogin getnameinfo getopt_long getpagesize getpass \
    getpeername getpgid getpgrp getpriority getpwnam getpwuid getrlimit getrusage getsid getsockname getsockopt gettid \
    getwchar glob globfree iconv iconv_close iconv_open imaxabs inet_addr inet_aton inet_ntoa inet_ntop inet_pton \
    initialise_monitor_handles iprintf isascii iswalnum iswalpha iswdigit iswlower iswspace iswupper itoa \
    killpg kqueue kevent lchown lldiv lrand48 mach_absolute_time madvise mblen mbrtowc mbtowc memccpy memfd_create memmem \
    mempcpy mkdirat mkdtemp mkfifo mknod mlock msync munlock nftw nl_langinfo on_exit open_memstream openat openlog opterr \
    optopt pathconf pipe2 ppoll prctl pselect psignal ptrace putc_unlocked putchar_unlocked putenv putwchar qsort_r \
    quick_exit rand_r readlinkat readv reallocarray recvfrom recvmsg regcomp regerror regexec regfree renameat rewinddir \
    scandir secure_getenv sendfile sendmsg sendto setegid seteuid setgid setitimer setlinebuf setpgid setpriority \
    setrlimit setsid setsockopt settimeofday setuid shm_open shm_unlink shmat shmctl shmdt shmget shutdown sigaddset \
    sigaltstack sigdelset sigemptyset sigfillset sigismember sigprocmask sigsetjmp sigsuspend sigwait siprintf socketpair \
    srand48 statfs statvfs stpncpy strcasestr strchrnul strerror_r strlcat strlcpy strptime strsignal strtoimax \
    strtoumax strxfrm swprintf symlink sys_icache_invalidate sysctl sysctlbyname sysinfo syslog tcdrain tcflush timegm \
    timer_create timer_settime timespec_get toascii towlower towupper truncate ttyname tzset ualarm umask uname unlinkat \
    unsetenv utime valloc vasprintf vdprintf vfork vfscanf vscanf wait4 waitid warnx wcrtomb wcscat wcschr wcscmp wcscpy \
    wcsncmp wcsncpy wcsstr wcstol wcstombs wctomb wmemcpy wmemset writev __stdinp __stdoutp __stderrp __error __progname \
    bsd_signal dl_iterate_phdr fegetexceptflag feholdexcept feraiseexcept fesetexceptflag feupdateenv fflush_unlocked \
    fgetc_unlocked fputc_unlocked fputs_unlocked fread_unlocked fwrite_unlocked imaxdiv index mrand48 rindex setbuffer statx";

/// What compilers and the systems' headers turn ordinary C into.
const BEHIND_THE_SCENES: &str = "\
    memset_pattern4 memset_pattern8 memset_pattern16 __sincos_stret __sincosf_stret __exp10 __exp10f __maskrune __tolower \
    __toupper _DefaultRuneLocale __fegetfltrounds _FE_DFL_ENV _tlv_bootstrap _tlv_atexit _tls_index _fltused _errno _strdup \
    _stricmp _strnicmp _assert _wassert _time __bzero __getdelim __open_2 __posix_getopt __strdup __sysv_signal \
    __xpg_strerror_r";

/// The start-up code of a bare-metal C library, which a reset handler calls.
const START_UP: &str = "_start _mainCRTStartup __main __cmsis_start";

/// Each also with `f` or `l` after it.
const MATH: &str = "\
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf exp exp2 expm1 fabs floor fma fmax fmin fmod \
    frexp hypot ldexp log log10 log1p log2 lrint lround modf nan nearbyint pow remainder rint round sin sincos sinh sqrt \
    tan tanh trunc erfc exp10 fdim ilogb lgamma llrint llround logb nextafter remquo scalbn tgamma \
    roundeven finite isinf isnan __finite __fpclassify __isinf __isnan __signbit cabs carg ccos cexp cimag clog conj cpow \
    creal csin csqrt";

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
    "__acrt_",
    "__stdio_common_",
    "__mingw_",
    "__clear_cache",
    "__getauxval",
    "_Unwind_",
    "_IO_",
    "_Z",
    "pthread_",
    "sem_",
    "posix_",
    "sched_",
    "thrd_",
    "mtx_",
    "cnd_",
    "objc_",
    "dispatch_",
];

pub(crate) fn may_define(name: &str) -> bool {
    // Helpers are named after their operands' machine modes, as `__udivti3` and `__floatsitf` are.
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_helper = name.starts_with("__")
        && ["si", "di", "ti", "sf", "df", "tf", "sc", "dc", "tc", "_chk"].iter().any(|it| stem.ends_with(it));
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
        [NAMES, MORE_NAMES, BEHIND_THE_SCENES, START_UP]
            .into_iter()
            .flat_map(|names| names.split(' '))
            .map(str::to_owned)
            .chain(math)
            .collect()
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
