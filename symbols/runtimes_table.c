/* The table of runtimes, a block for each. */
#include "symbols/runtimes.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define RULES(...) ((const struct wait_rule[]){ __VA_ARGS__, { 0 } })

/* A contended gomp_mutex_t is -1. All else that a team sleeps on holds it back until its turn. */
static enum wait_meaning libgomp_by_value(uint32_t expected)
{
	return expected == UINT32_MAX ? WAITS_FOR_MUTEX : WAITS_AT_BARRIER;
}

/* A plain mutex is held as EBUSY, and the sign bit says that it has waiters. */
static enum wait_meaning musl_by_value(uint32_t expected)
{
	return expected == 0x80000010 ? WAITS_FOR_MUTEX : WAITS_FOR_UNKNOWN;
}

/* clang-format off */
const struct runtime runtimes[] = {
{
	.name = "glibc",
	.files = LIST("libc.so*", "libc-[0-9]*", "libpthread[.-]*", "librt[.-]*", "ld.so*",
		      "ld64.so*", "ld-linux*", "ld-[0-9]*", "libgcc_s[.-]*", "libatomic.so*",
		      "[[]vdso*", "[[]vsyscall]", "[[]uprobes*", "[[]sigpage]", "[[]vectors]"),
	.functions = LIST("pthread_mutex_*", "pthread_cond_*", "pthread_rwlock_*", "pthread_spin_*",
			  "pthread_barrier_*", "lll_*", "futex_abstimed_wait*", "futex_lock_pi*",
			  "do_futex_wait", "new_sem_*", "mtx_lock", "mtx_timedlock", "mtx_trylock",
			  "mtx_unlock", "cnd_wait", "cnd_timedwait", "thrd_join", "call_once",
			  "condvar_*_lock", "condvar_quiesce*", "condvar_cancel_waiting", "syscall",
			  "syscall_cancel*", "internal_syscall_cancel", "libc_*", "GI_*", "IO_*",
			  "int_malloc", "int_free*", "arena_get2", "malloc", "calloc", "realloc",
			  "free", "cfree", "start_thread", "clone", "clone3"),
	/* These names are POSIX's, and serve musl too. */
	.rules = RULES(
		{ "pthread_mutex_*lock*", WAITS_FOR_MUTEX, 0, 0 },
		{ "pthread_rwlock_*rdlock*", WAITS_TO_READ, 0, 0 },
		{ "pthread_rwlock_*wrlock*", WAITS_TO_WRITE, 0, 0 },
		{ "pthread_rwlock_unlock", WAITS_TO_WRITE, 0, 0 },
		{ "pthread_cond_*", WAITS_FOR_SIGNAL, 0, RULE_PTHREAD_COND },
		{ "pthread_once*", WAITS_FOR_SIGNAL, 0, 0 },
		{ "pthread_barrier_wait", WAITS_AT_BARRIER, 0, 0 },
		{ "pthread_*join*", WAITS_FOR_EXIT, 0, 0 },
		{ "new_sem_wait*", WAITS_FOR_SEMAPHORE, 0, 0 },
		{ "sem_wait", WAITS_FOR_SEMAPHORE, 0, 0 },
		{ "sem_timedwait", WAITS_FOR_SEMAPHORE, 0, 0 },
		{ "sem_clockwait", WAITS_FOR_SEMAPHORE, 0, 0 },
		{ "sem_post", WAITS_FOR_SEMAPHORE, 0, 0 }),
	.spins = RULES(
		{ "pthread_spin_lock", WAITS_FOR_SPINLOCK, 0, 0 },
		{ "lll_lock_wait*", WAITS_FOR_MUTEX, 0, RULE_ONLY_CALLS },
		{ "GI___lll_lock_wait*", WAITS_FOR_MUTEX, 0, RULE_ONLY_CALLS }),
},
{
	.name = "musl",
	.files = LIST("ld-musl-*", "libc.musl-*"),
	.functions = LIST("sccp", "__syscall_cp*", "__cp_*", "__timedwait*", "__wait", "__wake",
			  "__unlock", "__unlockfile", "__private_cond_signal", "__vm_*lock"),
	.rules = RULES(
		{ "__lock", WAITS_FOR_MUTEX, 0, 0 },
		{ "__lockfile", WAITS_FOR_MUTEX, 0, 0 },
		{ "__tl_*lock", WAITS_FOR_MUTEX, 0, 0 },
		{ "__tl_sync", WAITS_FOR_EXIT, 0, 0 },
		/* Threads leave one at a time, and those in the queue have no work left. */
		{ "pthread_exit", WAITS_FOR_EXIT, 1, 0 }),
	.spins = RULES(
		{ "__lock", WAITS_FOR_MUTEX, 0, 0 }),
	.by_value = musl_by_value,
	.waits_at_two = true,
},
{
	.name = "libstdc++",
	.files = LIST("libstdc++.so*"),
	.functions = LIST("std::*", "gnu_cxx::*", "gthread_*", "glibcxx_rwlock_*", "cxa_guard_*",
			  "operator new*", "operator delete*", "execute_native_thread_routine"),
	.rules = RULES(
		{ "std::*condition_variable*::*wait*", WAITS_FOR_SIGNAL, 0, RULE_PTHREAD_COND },
		{ "std::__atomic_futex_unsigned*", WAITS_FOR_SIGNAL, 0, 0 }, /* std::future */
		{ "std::thread::join", WAITS_FOR_EXIT, 0, 0 },
		/* An atomic wait may be either, as a lock can be built on one. */
		{ "std::__detail::__platform_wait*", WAITS_FOR_SEMAPHORE, 0, 0 },
		{ "std::__atomic_wait_address*", WAITS_FOR_SEMAPHORE, 0, 0 },
		{ "std::*latch::*wait*", WAITS_FOR_SIGNAL, 1, 0 },
		{ "std::*barrier*::*wait*", WAITS_AT_BARRIER, 1, 0 }),
},
{
	.name = "libc++",
	.files = LIST("libc++.so*", "libc++abi.so*"),
	.functions = LIST("libcpp_*"),
	.rules = RULES(
		{ "std::*::__libcpp_atomic_wait*", WAITS_FOR_SEMAPHORE, 0, 0 },
		/* Its shared_mutex is a mutex and two condition variables. */
		{ "std::*::__shared_mutex_base::*lock_shared", WAITS_TO_READ, 1, RULE_PTHREAD_COND },
		{ "std::*::__shared_mutex_base::*lock", WAITS_TO_WRITE, 1, RULE_PTHREAD_COND },
		{ "std::*::shared_timed_mutex::*lock_shared*", WAITS_TO_READ, 1, RULE_PTHREAD_COND },
		{ "std::*::*timed_mutex::*lock*", WAITS_FOR_MUTEX, 1, RULE_PTHREAD_COND }),
},
{
	.name = "Rust",
	.files = LIST("libstd-*.so"),
	.functions = LIST("core::ptr::drop_in_place*", "parking_lot*::*", "lock_api::*"),
	.rules = RULES(
		{ "std::*::Mutex*::lock*", WAITS_FOR_MUTEX, 0, 0 },
		{ "std::*::Mutex*::wake", WAITS_FOR_MUTEX, 0, 0 },
		{ "std::*::RwLock*::read*", WAITS_TO_READ, 0, 0 },
		{ "std::*::RwLock*::write*", WAITS_TO_WRITE, 0, 0 },
		{ "std::*::RwLock*::wake*", WAITS_TO_WRITE, 0, 0 },
		{ "std::*::Condvar*::*", WAITS_FOR_SIGNAL, 0, 0 },
		{ "std::thread::*park*", WAITS_FOR_SIGNAL, 0, 0 },
		{ "std::sync::mp[ms]c::*", WAITS_FOR_SIGNAL, 0, 0 },
		{ "std::*::Barrier*::wait", WAITS_AT_BARRIER, 1, 0 },
		{ "parking_lot::raw_mutex::*_slow", WAITS_FOR_MUTEX, 0, RULE_OWN_WORD },
		{ "parking_lot::raw_rwlock::*_shared_slow", WAITS_TO_READ, 0, RULE_OWN_WORD },
		{ "parking_lot::raw_rwlock::*", WAITS_TO_WRITE, 0, RULE_OWN_WORD },
		{ "parking_lot_core::word_lock::*", WAITS_FOR_MUTEX, 0, RULE_OWN_WORD },
		{ "parking_lot::condvar::*", WAITS_FOR_SIGNAL, 0, 0 }),
	.spins = RULES(
		{ "std::*::Mutex*::lock_contended", WAITS_FOR_MUTEX, 0, 0 },
		{ "std::*::Mutex*::spin", WAITS_FOR_MUTEX, 0, 0 },
		{ "std::*::RwLock*::read_contended", WAITS_TO_READ, 0, 0 },
		{ "std::*::RwLock*::write_contended", WAITS_TO_WRITE, 0, 0 },
		{ "parking_lot*::lock_slow", WAITS_FOR_MUTEX, 0, 0 },
		{ "parking_lot*::lock_shared_slow", WAITS_TO_READ, 0, 0 },
		{ "parking_lot*::lock_exclusive_slow", WAITS_TO_WRITE, 0, 0 }),
},
{
	.name = "Tokio",
	.signs = LIST("tokio::runtime::*"),
	.parks_tasks = "waits for the locks of tokio::sync cannot be seen; tokio-console shows them",
},
{
	.name = "Abseil",
	.files = LIST("libabsl_synchronization.so*", "libabsl_base.so*", "libabsl_spinlock_wait.so*"),
	.functions = LIST("AbslInternal*", "absl::*synchronization_internal::*", "absl::*Mutex::*",
			  "absl::*MutexLock*::*", "absl::*CondVar::*", "absl::*SpinLock*"),
	.rules = RULES(
		{ "AbslInternalPerThreadSem*", WAITS_FOR_SIGNAL, 1, 0 },
		{ "absl::*Mutex::Block", WAITS_FOR_MUTEX, 2, RULE_OWN_WORD },
		{ "absl::*Mutex::ReaderLock", WAITS_TO_READ, 3, RULE_OWN_WORD },
		{ "AbslInternalSpinLock*", WAITS_FOR_MUTEX, 4, 0 },
		/* These sleep in Mutex::Block() too, but until a condition is true. */
		{ "absl::*Mutex::*LockWhen*", WAITS_FOR_SIGNAL, 3, 0 },
		{ "absl::*Mutex::Await*", WAITS_FOR_SIGNAL, 3, 0 },
		{ "absl::*Notification::*", WAITS_FOR_SIGNAL, 3, 0 },
		{ "absl::*BlockingCounter::*", WAITS_FOR_SIGNAL, 3, 0 },
		{ "absl::*Barrier::Block", WAITS_AT_BARRIER, 3, 0 }),
	.spins = RULES(
		{ "absl::*SpinLock::SlowLock", WAITS_FOR_SPINLOCK, 0, 0 },
		{ "absl::*SpinLock::SpinLoop", WAITS_FOR_SPINLOCK, 0, 0 },
		{ "AbslInternalSpinLockDelay*", WAITS_FOR_SPINLOCK, 0, 0 },
		{ "absl::*::MutexDelay", WAITS_FOR_MUTEX, 0, 0 }),
},
{
	.name = "libgomp",
	.files = LIST("libgomp.so*", "libgomp-*.so*"),
	.functions = LIST("gomp_*", "GOMP_*", "omp_*set_*lock*"),
	.by_value = libgomp_by_value,
	.spins = RULES(
		{ "gomp_mutex_lock_slow", WAITS_FOR_MUTEX, 0, 0 }),
},
{
	.name = "HotSpot",
	.hosts = LIST("libjvm.so", "perf-*.map"),
	.functions = LIST("*PlatformMonitor::*", "*PlatformMutex::*", "Monitor::*", "Mutex::*",
			  "ObjectMonitor::*", "*Synchronizer::*", "ObjectLocker::*",
			  "*Runtime*::*monitor*", "JVM_Monitor*", "Unsafe_*ark",
			  "*complete_monitor_*", "*Unsafe.*park(*", "*java.util.concurrent.locks.*",
			  "SpinPause",
			  /* The JVM's stubs, as perf-PID.map names them. */
			  "* Runtime1 stub", "call_stub", "StubRoutines*", "*adapters", "?table chunks",
			  "SafepointBlob", "UncommonTrapBlob", "DeoptimizationBlob", "ExceptionBlob",
			  "_*_Java", "resolve_*_call", "ic_miss_stub", "wrong_method_*stub"),
	.rules = RULES(
		{ "*PlatformEvent::*", WAITS_FOR_SIGNAL, 1, 0 },
		{ "PosixSemaphore::*", WAITS_FOR_SIGNAL, 1, 0 },
		{ "LinuxWaitBarrier::*", WAITS_AT_BARRIER, 1, 0 },
		{ "Parker::*", WAITS_FOR_SIGNAL, 1, RULE_MAY_BE_LOCK },
		{ "ObjectMonitor::[Ee]nter*", WAITS_FOR_MONITOR, 2, RULE_OWN_WORD },
		{ "ObjectMonitor::[Rr]eenter*", WAITS_FOR_MONITOR, 2, RULE_OWN_WORD },
		/* Compiled Java methods, as perf-PID.map names them. */
		{ "*.locks.ReentrantLock*.lock*", WAITS_FOR_MUTEX, 2, RULE_OWN_WORD },
		{ "*.locks.*$ReadLock.lock*", WAITS_TO_READ, 2, RULE_OWN_WORD },
		{ "*.locks.*$WriteLock.lock*", WAITS_TO_WRITE, 2, RULE_OWN_WORD },
		{ "*.locks.*$ConditionObject.await*", WAITS_FOR_SIGNAL, 2, 0 }),
	.spins = RULES(
		{ "ObjectMonitor::TrySpin*", WAITS_FOR_MONITOR, 0, 0 },
		{ "ObjectMonitor::try_spin", WAITS_FOR_MONITOR, 0, 0 },
		{ "Thread::SpinAcquire", WAITS_FOR_SPINLOCK, 0, 0 }),
	.generates_code = true,
	.interpreter = "Interpreter",
	.hidden_locks = "Java's monitors",
	.doubtful_locks = "parked Java threads count as idle, but may wait for locks of "
			  "java.util.concurrent, which show only where perf-PID.map names their lock() "
			  "(--idle Unsafe_Park says that none does)",
},
{
	.name = "Java with virtual threads",
	.signs = LIST("*java.lang.VirtualThread.*"),
	.threads = LIST("VirtualThread-*"),
	.parks_tasks = "their waits for monitors and locks cannot be seen; the JDK's Flight Recorder "
		       "shows them",
},
{
	.name = "CPython",
	.files = LIST("python[23]", "python[23].[0-9]*", "libpython[23]*"),
	.functions = LIST("PyThread_*_lock*", "_PyParkingLot_*", "_PySemaphore_*"),
	.rules = RULES(
		{ "take_gil", WAITS_FOR_GIL, 2, 0 },
		{ "drop_gil", WAITS_FOR_GIL, 2, 0 },
		/* From 3.13.1 on threading.Lock is a PyMutex, and Event and Queue wait on such locks. */
		{ "_PyMutex_LockTimed", WAITS_FOR_SIGNAL, 1, RULE_MAY_BE_LOCK | RULE_OWN_WORD },
		{ "lock_PyThread_release_lock", WAITS_FOR_UNKNOWN, 1, RULE_MAY_BE_LOCK },
		{ "_PyRecursiveMutex_Lock*", WAITS_FOR_MUTEX, 2, RULE_OWN_WORD },
		{ "_PyCriticalSection*", WAITS_FOR_MUTEX, 2, RULE_OWN_WORD }),
	/* `with` calls __exit__(), which takes arguments. A signal is sent by release(), with none. */
	.scope_ends = LIST("method_vectorcall_VARARGS", "cfunction_call"),
	.scoped_lock = "threading.Lock",
	.gil_variable = "_PyRuntime",
	.gil_callers = LIST("PyEval_*Thread", "_PyEval_EvalFrameDefault"),
	.hidden_locks = "the GIL and threading.Lock",
	.doubtful_locks = "Python's waits on a threading.Lock that no `with` block releases count as "
			  "idle, as Event and Queue wait alike (--idle _PyMutex_LockTimed says that "
			  "all are)",
},
{
	.name = "Go",
	.functions = LIST("runtime.futex*", "runtime.semasleep", "runtime.semawakeup",
			  "runtime.procyield*", "runtime.osyield*"),
	.section = ".go.buildinfo",
	.rules = RULES(
		{ "runtime.note*", WAITS_FOR_SIGNAL, 0, 0 },
		{ "runtime.lock2", WAITS_FOR_MUTEX, 0, 0 },
		{ "runtime.unlock2*", WAITS_FOR_MUTEX, 0, 0 }),
	.spins = RULES(
		{ "runtime.lock2", WAITS_FOR_MUTEX, 0, 0 },
		{ "sync.(*Mutex).lockSlow", WAITS_FOR_MUTEX, 0, 0 },
		{ "internal/sync.(*Mutex).lockSlow", WAITS_FOR_MUTEX, 0, 0 }),
	.parks_tasks = "waits for sync.Mutex, sync.RWMutex and channels cannot be seen; Go's mutex "
		       "and block profiles show them (go tool pprof)",
},
{
	.name = "PostgreSQL",
	.hosts = LIST("postgres"),
	.functions = LIST("LWLock*", "PGSemaphore*"),
	.rules = RULES(
		{ "LWLockAcquire*", WAITS_FOR_MUTEX, 1, RULE_OWN_WORD },
		{ "LWLockWaitForVar", WAITS_FOR_MUTEX, 1, RULE_OWN_WORD }),
	.spins = RULES(
		{ "s_lock", WAITS_FOR_SPINLOCK, 0, 0 },
		{ "perform_spin_delay", WAITS_FOR_SPINLOCK, 0, 0 },
		{ "LWLockWaitListLock", WAITS_FOR_SPINLOCK, 0, 0 }),
},
{
	.name = "RocksDB",
	.functions = LIST("rocksdb::WriteThread::SetState"),
	/* Writers queue for the leader of their group, each on a condition variable of its own. */
	.rules = RULES({ "rocksdb::WriteThread::*AwaitState", WAITS_FOR_MUTEX, 1, RULE_OWN_WORD }),
},
{
	.name = "jemalloc",
	.files = LIST("libjemalloc.so*"),
	.spins = RULES(
		{ "*malloc_mutex_lock_slow", WAITS_FOR_MUTEX, 0, 0 }),
},
{
	.name = "tcmalloc",
	.files = LIST("libtcmalloc*.so*"),
	.spins = RULES(
		{ "SpinLock::SlowLock", WAITS_FOR_SPINLOCK, 0, 0 },
		{ "SpinLock::SpinLoop", WAITS_FOR_SPINLOCK, 0, 0 },
		{ "base::internal::SpinLockDelay", WAITS_FOR_SPINLOCK, 0, 0 }),
},
{
	.name = "InnoDB",
	.functions = LIST("ut_delay"),
	.spins = RULES(
		{ "TTASEventMutex*::spin_and_try_lock", WAITS_FOR_MUTEX, 0, 0 },
		{ "rw_lock_s_lock_spin", WAITS_TO_READ, 0, 0 },
		{ "rw_lock_x_lock_wait*", WAITS_TO_WRITE, 0, 0 }),
},
{
	.name = ".NET",
	.spins = RULES(
		{ "*EnterObjMonitorHelperSpin", WAITS_FOR_MONITOR, 0, 0 },
		{ "AwareLock::Contention", WAITS_FOR_MONITOR, 0, 0 }),
},
{ 0 },
};
/* clang-format on */

_Static_assert(COUNT_OF(runtimes) - 1 <= 32, "a set of runtimes is a uint32_t");
