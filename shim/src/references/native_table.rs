//! What the functions of glibc and libgcc do with their arguments.
//!
//! A function is listed with the number of integer arguments that it reads, since the other
//! registers hold stale values. One that is not listed may keep any argument.

use super::gate::Effect;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Behaviour {
    pub arity: u8,
    /// The arguments that it may keep, or store somewhere other than its result; one bit each.
    pub kept: u8,
    pub effect: Effect,
    /// It takes variable arguments, some of which may be on the stack.
    pub variadic: bool,
    /// The position of its `printf` format.
    pub format: Option<u8>,
}

pub const fn plain(arity: u8) -> Behaviour {
    Behaviour {
        arity,
        kept: 0,
        effect: Effect::None,
        variadic: false,
        format: None,
    }
}

const fn keeps(arity: u8, kept: u8) -> Behaviour {
    Behaviour {
        kept,
        ..plain(arity)
    }
}

const fn with(behaviour: Behaviour, effect: Effect) -> Behaviour {
    Behaviour {
        effect,
        ..behaviour
    }
}

const VARIADIC: Behaviour = Behaviour {
    variadic: true,
    ..plain(6)
};

const fn formats(position: u8) -> Behaviour {
    Behaviour {
        format: Some(position),
        ..VARIADIC
    }
}

/// Names are as [`plain_name`] leaves them. Of two names for one address, the earlier is shown.
const TABLE: &[(Behaviour, &str)] = &[
    (
        with(plain(3), Effect::Copies { to: 0, from: 1 }),
        "memcpy memmove mempcpy",
    ),
    (with(plain(3), Effect::Copies { to: 1, from: 0 }), "bcopy"),
    (with(plain(3), Effect::CopiesWide), "wmemcpy wmemmove"),
    (with(plain(3), Effect::Clears { length: 2 }), "memset"),
    (
        with(plain(2), Effect::Clears { length: 1 }),
        "bzero explicit_bzero",
    ),
    (
        with(plain(2), Effect::StoresEnd { slot: 1 }),
        "strtod strtof strtold strtof128 wcstod wcstof wcstold",
    ),
    (
        with(plain(3), Effect::StoresEnd { slot: 1 }),
        "strtol strtoul strtoll strtoull strtoimax strtoumax strtoq strtouq wcstol wcstoul wcstoll wcstoull",
    ),
    (
        with(plain(3), Effect::StoresEnd { slot: 2 }),
        "strtok_r wcstok",
    ),
    (
        with(
            plain(4),
            Effect::Exports {
                buffer: 1,
                size: 2,
                count: None,
            },
        ),
        "pwrite send sendto mq_send",
    ),
    (
        with(
            plain(3),
            Effect::Exports {
                buffer: 1,
                size: 2,
                count: None,
            },
        ),
        "write",
    ),
    (
        with(
            plain(4),
            Effect::Exports {
                buffer: 0,
                size: 1,
                count: Some(2),
            },
        ),
        "fwrite",
    ),
    (
        with(
            plain(5),
            Effect::Exports {
                buffer: 0,
                size: 1,
                count: None,
            },
        ),
        "mremap",
    ),
    (with(plain(2), Effect::Unmaps), "munmap"),
    (
        with(keeps(4, 0b1000), Effect::StartsThread),
        "pthread_create",
    ),
    (with(keeps(3, 0b100), Effect::StartsThread), "thrd_create"),
    (
        with(
            Behaviour {
                kept: 0b11_1001,
                ..VARIADIC
            },
            Effect::StartsFiber,
        ),
        "makecontext",
    ),
    (
        with(plain(2), Effect::Jumps),
        "longjmp siglongjmp swapcontext",
    ),
    (
        with(plain(1), Effect::Jumps),
        "setcontext pthread_unwind_next",
    ),
    (with(keeps(1, 1), Effect::EndsThread), "pthread_exit"),
    (
        with(plain(0), Effect::EndsThread),
        "pthread_cancel thrd_exit",
    ),
    (
        with(plain(1), Effect::Throws),
        "Unwind_RaiseException Unwind_Resume Unwind_Resume_or_Rethrow",
    ),
    (with(keeps(3, 0b100), Effect::Throws), "Unwind_ForcedUnwind"),
    (with(keeps(6, 0b11_1110), Effect::SystemCall), "syscall"),
    (keeps(1, 1), "putenv sigaltstack pthread_register_cancel"),
    (keeps(2, 1), "strtok"),
    (keeps(3, 1), "openlog fmemopen"),
    (keeps(2, 0b10), "pthread_setspecific tss_set setbuf on_exit"),
    (
        keeps(3, 0b10),
        "cxa_atexit cxa_thread_atexit_impl setbuffer getopt",
    ),
    (keeps(4, 0b10), "setvbuf"),
    (keeps(5, 0b10), "getopt_long getopt_long_only"),
    (keeps(2, 0b11), "open_memstream insque"),
    (keeps(3, 0b11), "tsearch"),
    (keeps(4, 0b1000), "epoll_ctl"),
    (keeps(3, 0b10), "writev sendmsg"),
    (
        keeps(5, 0b100),
        "getpwnam_r getpwuid_r getgrnam_r getgrgid_r",
    ),
    (
        plain(0),
        "errno_location ctype_b_loc ctype_tolower_loc ctype_toupper_loc ctype_get_mb_cur_max \
         h_errno_location abort stack_chk_fail cxa_pure_virtual getpid getppid gettid getuid geteuid \
         getgid getegid getpgrp getpagesize getchar rand random drand48 lrand48 clock localeconv tzset \
         pthread_self sched_yield sched_getcpu pthread_testcancel fork vfork pause sync setsid dlerror \
         tmpfile get_nprocs fegetround arc4random clearenv getlogin endpwent endgrent closelog",
    ),
    (
        plain(1),
        "closefrom strlen wcslen strdup wcsdup atoi atol atoll atof puts perror getenv secure_getenv unsetenv \
         putchar getc fgetc uflow underflow getwc fgetwc fclose pclose fflush feof ferror clearerr fileno \
         ftell ftello rewind flockfile funlockfile ftrylockfile fpending fpurge freading fwriting \
         tolower toupper towlower towupper isalpha isdigit isalnum isspace isupper islower isprint \
         ispunct iscntrl isgraph isxdigit isblank iswalpha iswdigit iswalnum iswspace iswupper iswlower \
         iswprint iswpunct iswcntrl iswgraph iswxdigit iswblank wctype btowc wctob wcwidth mbsinit \
         strerror strsignal gai_strerror basename xpg_basename dirname gettext textdomain nl_langinfo \
         uselocale freelocale duplocale exit Exit quick_exit close dup pipe isatty fsync fdatasync \
         unlink remove rmdir chdir fchdir umask opendir fdopendir readdir closedir dirfd rewinddir \
         mkstemp mkdtemp system time mktime timegm localtime gmtime ctime asctime times sleep usleep \
         alarm raise wait srand srandom srand48 rand_r sysconf getauxval uname getpwuid getpwnam getgrgid \
         getgrnam sigemptyset sigfillset abs labs llabs ffs ffsl htons ntohs htonl ntohl inet_addr \
         freeaddrinfo regfree globfree iconv_close dlclose fesetround feclearexcept fetestexcept setjmp \
         getcontext tls_get_addr cxa_finalize malloc_usable_size malloc_trim fdelt popcountdi2 \
         pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock pthread_mutex_destroy \
         pthread_mutexattr_init pthread_mutexattr_destroy pthread_cond_signal pthread_cond_broadcast \
         pthread_cond_destroy pthread_condattr_init pthread_condattr_destroy pthread_rwlock_rdlock \
         pthread_rwlock_wrlock pthread_rwlock_tryrdlock pthread_rwlock_trywrlock pthread_rwlock_unlock \
         pthread_rwlock_destroy pthread_spin_lock pthread_spin_unlock pthread_barrier_wait \
         pthread_barrier_destroy pthread_attr_init pthread_attr_destroy pthread_getspecific \
         pthread_key_delete pthread_detach pthread_unregister_cancel mtx_lock mtx_unlock \
         sem_wait sem_trywait sem_post sem_destroy Unwind_GetIP Unwind_GetCFA Unwind_GetRegionStart \
         Unwind_GetLanguageSpecificData Unwind_GetDataRelBase Unwind_GetTextRelBase Unwind_DeleteException",
    ),
    (
        plain(2),
        "mkfifo pthread_tryjoin_np pthread_setcanceltype pthread_attr_setguardsize pthread_rwlock_timedrdlock pthread_rwlock_timedwrlock eventfd setpgid getgroups mlock munlock getloadavg strcmp strcasecmp strcoll strverscmp strcpy stpcpy strcat strchr strrchr strchrnul index rindex \
         strstr strcasestr strspn strcspn strpbrk strsep strnlen strndup rawmemchr wcscmp wcscoll wcscpy \
         wcscat wcschr wcsrchr wcsstr wcsnlen wcswidth wctomb mblen iswctype fputs fputc putc putwc fputwc \
         overflow ungetc ungetwc fopen fdopen popen fgetpos fsetpos vprintf vscanf setlocale dgettext \
         bindtextdomain bind_textdomain_codeset stat lstat fstat statfs fstatfs statvfs access realpath \
         getcwd mkdir chmod fchmod rename link symlink truncate ftruncate creat dup2 pipe2 flock listen \
         shutdown mkostemp utime utimes futimens gettimeofday clock_gettime clock_getres nanosleep \
         localtime_r gmtime_r ctime_r difftime getrlimit setrlimit getrusage gethostname tcgetattr kill \
         signal sysv_signal sigaddset sigdelset sigismember sigwait sigsetjmp execv execvp iconv_open \
         dlopen dlsym dladdr dl_iterate_phdr backtrace backtrace_symbols getentropy div ldiv lldiv \
         pthread_mutex_init pthread_mutex_timedlock pthread_mutexattr_settype pthread_cond_init \
         pthread_cond_wait pthread_condattr_setclock pthread_rwlock_init pthread_spin_init pthread_once \
         pthread_key_create pthread_join pthread_equal pthread_kill pthread_setname_np \
         pthread_setcancelstate pthread_getattr_np pthread_attr_setstacksize pthread_attr_getstacksize \
         pthread_attr_getguardsize pthread_attr_setdetachstate sem_timedwait sem_getvalue \
         Unwind_GetIPInfo Unwind_GetGR Unwind_SetIP Unwind_Backtrace",
    ),
    (
        plain(3),
        "memcmp bcmp pthread_timedjoin_np pthread_getname_np pthread_setaffinity_np sched_setaffinity sem_clockwait pthread_mutex_clocklock close_range dup3 sigtimedwait mincore confstr ttyname_r memcmpeq memchr memrchr strncmp strncasecmp strncpy stpncpy strncat strlcpy strlcat \
         strxfrm strerror_r xpg_strerror_r strptime wmemset wmemchr wmemcmp wcsncmp \
         wcsncpy wcsxfrm mbstowcs wcstombs mbtowc mbrlen wcrtomb fgets fgetws getline fseek fseeko freopen \
         vfprintf vsprintf vasprintf vdprintf vsscanf vfscanf dcgettext ngettext setenv newlocale open \
         read readv readlink lseek fcntl chown fchown unlinkat mkdirat getdents getrandom poll waitpid \
         socket bind connect accept getsockname getpeername inet_pton tcsetattr mprotect madvise msync \
         setitimer sigaction sigprocmask pthread_sigmask sched_getaffinity execve regcomp fnmatch tfind \
         pthread_cond_timedwait pthread_barrier_init pthread_attr_getstack sem_init register_atfork \
         Unwind_SetGR",
    ),
    (
        plain(4),
        "qsort memmem memccpy fread getdelim vsnprintf vswprintf strftime wcsftime mbrtowc mbrtoc32 mbsrtowcs \
         wcsrtombs assert_fail pread recv openat fstatat faccessat readlinkat renameat utimensat \
         posix_fadvise clock_nanosleep wait4 accept4 socketpair epoll_wait inet_ntop getaddrinfo regerror \
         glob pthread_cond_clockwait divti3 udivti3 modti3 umodti3",
    ),
    (
        plain(5),
        "qsort_r bsearch lfind regexec iconv statx select setsockopt getsockopt dcngettext mbsnrtowcs wcsnrtombs",
    ),
    (plain(6), "mmap recvfrom posix_spawn posix_spawnp"),
    (
        VARIADIC,
        "wprintf fwprintf swprintf scanf fscanf sscanf \
         swscanf error_at_line execl execlp execle",
    ),
    (formats(0), "printf warn warnx"),
    (
        formats(1),
        "fprintf sprintf asprintf dprintf syslog err errx",
    ),
    (formats(2), "snprintf error"),
];

/// These allocate a block only to return it, so it is as good as the caller's own.
const PASS_BLOCK_ON: &[&str] = &["strdup", "strndup", "wcsdup"];

/// These free or give away every block that they allocate, but by ways that cannot be followed.
const KEEP_NO_BLOCK: &str = "asprintf vasprintf getline getdelim realpath canonicalize_file_name getcwd \
    get_current_dir_name backtrace_symbols scandir tempnam";

static BY_NAME: LazyLock<FxHashMap<&str, (usize, Behaviour)>> = LazyLock::new(|| {
    let named = TABLE
        .iter()
        .flat_map(|(behaviour, names)| names.split_whitespace().map(|name| (name, *behaviour)));
    named
        .enumerate()
        .map(|(position, (name, behaviour))| (name, (position, behaviour)))
        .collect()
});

/// A symbol without the decorations of its fortified, locale, large-file and other variants; and
/// the number of arguments that they add.
fn plain_name(symbol: &str) -> (&str, u8) {
    let mut name = symbol.trim_start_matches('_');
    let mut added = 0;
    for prefix in ["isoc99_", "isoc23_", "IO_"] {
        name = name.strip_prefix(prefix).unwrap_or(name);
    }
    for (suffix, more) in [
        ("_chk", 2),
        ("_2", 0),
        ("_internal", 1),
        ("_l", 1),
        ("_unlocked", 0),
        ("64", 0),
    ] {
        if let Some(rest) = name.strip_suffix(suffix) {
            (name, added) = (rest, added + more);
        }
    }
    (name, added)
}

pub fn behaviour(symbol: &str) -> Option<Behaviour> {
    let (name, added) = plain_name(symbol);
    let (_, behaviour) = BY_NAME.get(name)?;
    // A fortified variant takes a flag before its format, and one with a buffer also its size.
    let fortified = if matches!(name, "sprintf" | "snprintf") {
        added
    } else {
        added.min(1)
    };
    Some(Behaviour {
        format: behaviour.format.map(|position| position + fortified),
        arity: (behaviour.arity + added).min(6),
        ..*behaviour
    })
}

pub fn keeps_no_block(symbol: &str) -> bool {
    KEEP_NO_BLOCK
        .split_whitespace()
        .any(|name| name == plain_name(symbol).0)
}

pub fn passes_block_on(symbol: &str) -> bool {
    PASS_BLOCK_ON.contains(&plain_name(symbol).0)
}

/// Of the symbols for one address, the one with the least rank names it.
pub fn rank(symbol: &str) -> (usize, usize) {
    (
        BY_NAME
            .get(plain_name(symbol).0)
            .map_or(usize::MAX, |entry| entry.0),
        symbol.len(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_function_is_listed_twice() {
        let listed: usize = TABLE
            .iter()
            .map(|row| row.1.split_whitespace().count())
            .sum();
        assert_eq!(BY_NAME.len(), listed);
    }

    #[test]
    fn variants_share_their_function_s_entry() {
        assert_eq!(
            behaviour("__memcpy_chk").unwrap().effect,
            Effect::Copies { to: 0, from: 1 }
        );
        assert_eq!(behaviour("__isoc23_strtol_l").unwrap().arity, 4);
        assert_eq!(behaviour("__longjmp_chk").unwrap().effect, Effect::Jumps);
        assert_eq!(behaviour("fopen64"), behaviour("fopen"));
        assert_eq!(
            ["__printf_chk", "__snprintf_chk"].map(|name| behaviour(name).unwrap().format),
            [Some(1), Some(4)]
        );
        assert_eq!(behaviour("hsearch"), None);
        assert!(rank("strchr") < rank("index") && rank("strdup") < rank("__strdup"));
    }
}
