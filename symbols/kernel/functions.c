/* The table of kernel functions. It covers Linux 3.10 and later, on all architectures. */
#include "symbols/kernel/functions.h"

#include <pthread.h>

#include "base/str.h"

/*
 * `names` holds globs, separated by spaces. A glob that starts with an underscore must match the
 * whole name. Any other ignores leading underscores, and may also ignore "raw_" or "do_raw_".
 *
 * A function has the traits of all rows that match. Each other field comes from the first row
 * that sets it.
 */
struct function_row {
	const char *names;
	uint32_t traits;
	uint8_t type;
	struct primitive primitive;
	uint8_t entry;
	const char *syscall;
	struct sleep_cause sleep;
};

enum {
	READ = OPERATION_READ,
	WRITE = OPERATION_WRITE,
	LOCK = OPERATION_LOCK,
	TRY_ONLY = OPERATION_TRY,
	UNLOCK = OPERATION_UNLOCK,
	INTERNAL = -1,
	MAX_GLOB = 64,
	MAX_GLOBS = 1024,
};

/* clang-format off */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
static const struct function_row rows[] = {
	/* Tracing */
	{ "traceiter_* probestub_* perf_trace_* do_perf_trace_* perf_tp_event "
	  "trace_event_raw_event_* do_trace_event_raw_event_* trace_contention_* "
	  "trace_contended_release* trace_lock_* do_trace_content* do_trace_lock_* "
	  "mmap_lock_do_trace_* lock_acquire lock_acquired lock_contended lock_release lock_sync "
	  "trace_event_buffer_commit trace_buffer_unlock_commit* ftrace_trace_stack trace_stack "
	  "stack_trace_save* arch_stack_walk save_stack_trace* event_triggers_*call "
	  "stacktrace_*trigger perf_syscall_* ftrace_syscall_* trace_syscall_*", FN_TRACING },
	{ "kprobe_* aggr_pre_handler opt_pre_handler optimized_callback ftrace_* arch_ftrace_ops_* "
	  "*int3*", FN_PROBE_GLUE },
	{ "kretprobe_trampoline* arch_rethook_trampoline return_to_handler", FN_TRAMPOLINE },
	/* A task inherits perf's events when it starts, and drops them when it exits. */
	{ "perf_event_init_task perf_tp_event_init perf_event_exit_task perf_trace_destroy",
	  FN_RECORDER },
	/* No symbol, like 32-bit Arm's dispatcher of system calls. */
	{ "0x*", FN_PROBE_GLUE | FN_DISPATCHER | FN_ENTRY_CODE },
	/* perf on ppc64 puts this in place of a return address that it cannot trust. */
	{ "0x0", FN_SPIN_HELPER | FN_SLEEP_PATH | FN_WAKE_PATH },

	/* Spinlocks. Vendors put a prefix before their own variants of the slow path. */
	{ "_raw_* *queued_*lock*", FN_LOCK_TEXT },
	{ "do_raw_spin_* arch_spin_lock_* *queued_spin_* *raw_spin_lock* *_dec_and_*lock*",
	  FN_LOCKING },
	{ "raw_spin_*", FN_LOCK_API, TYPE_SPINLOCK },
	{ "raw_spin_lock* do_raw_spin_lock ticket_spin_lock xen_spin_lock*",
	  FN_SPIN_LOCK, TYPE_SPINLOCK },
	{ "_raw_spin_lock", FN_PLAIN_SPIN },
	{ "_raw_spin_lock_irqsave", FN_IRQSAVE_SPIN },
	{ "raw_*_unlock_irq*", FN_ENABLES_IRQS },
	{ "*queued_spin_lock_slowpath xen_qlock_wait hv_qlock_wait kvm_lock_spinning "
	  "xen_lock_spinning xen_spin_lock_slow raw_callee_save_*_lock_spinning spin_yield "
	  "splpar_spin_yield arch_spin_lock_wait* arch_spin_lock_queued arch_spin_lock_classic",
	  FN_SLOW_PATH, TYPE_SPINLOCK },
	{ "pv_wait_* kvm_wait", FN_SLOW_PATH, TYPE_SPINLOCK, { KIND_SPINLOCK, WRITE, INTERNAL } },
	{ "native_safe_halt pv_native_safe_halt native_halt *vcpu_is_preempted* xen_hypercall_* "
	  "xen_poll_irq* pv_hash pv_kick_node plpar_hcall_norets* yield_to_prev "
	  "yield_to_locked_owner smp_yield_cpu arch_spin_relax diag_stat_inc* sched_clock "
	  "native_sched_clock kvm_sched_clock_read pvclock_clocksource_read* cna_[!q]* "
	  "mutex_trylock_common", FN_SPIN_HELPER },
	/* These take no lock, and must not match the globs below. */
	{ "spin_lock_init rt_spin_lock_init spin_lock_*_contention",
	  .primitive = { KIND_NONE, 0, INTERNAL } },
	{ "spin_lock* queued_spin_lock* arch_spin_lock* rt_spin_lock* cond_resched_lock "
	  "nf_conntrack_lock compact_lock_irqsave preload_this_cpu_lock lockref_get* "
	  "lockref_put_or_lock lockref_put_not_zero", .primitive = { KIND_SPINLOCK, WRITE } },
	{ "atomic_dec_and_lock* atomic_dec_and_raw_lock* refcount_dec_and_lock*",
	  .primitive = { KIND_SPINLOCK, WRITE, 1 } },
	{ "spin_trylock* rt_spin_trylock*", .primitive = { KIND_SPINLOCK, TRY_ONLY } },
	{ "spin_unlock* rt_spin_unlock", .primitive = { KIND_SPINLOCK, UNLOCK } },
	{ "*_queued_spin_lock* cna_* rtlock_*", .primitive = { KIND_SPINLOCK, WRITE, INTERNAL } },
	{ "*queued_spin_unlock*", .primitive = { KIND_SPINLOCK, UNLOCK, INTERNAL } },

	/* Rwlocks */
	{ "do_raw_read_* do_raw_write_* *raw_read_lock* *raw_write_lock*", FN_LOCKING },
	{ "raw_read_*", FN_LOCK_API, TYPE_RWLOCK_READ },
	{ "raw_write_*", FN_LOCK_API, TYPE_RWLOCK_WRITE },
	{ "raw_read_lock* do_raw_read_lock", FN_SPIN_LOCK, TYPE_RWLOCK_READ },
	{ "raw_write_lock* do_raw_write_lock", FN_SPIN_LOCK, TYPE_RWLOCK_WRITE },
	{ "queue*_read_lock_slowpath read_lock_failed arch_read_lock_wait raw_read_lock_wait*",
	  FN_SLOW_PATH, TYPE_RWLOCK_READ },
	{ "queue*_write_lock_slowpath write_lock_failed arch_write_lock_wait raw_write_lock_wait*",
	  FN_SLOW_PATH, TYPE_RWLOCK_WRITE },
	{ "rw_yield splpar_rw_yield", FN_SLOW_PATH },
	{ "queued_read_lock*", FN_LOCKING, .primitive = { KIND_RWLOCK, READ } },
	{ "queued_write_lock*", FN_LOCKING, .primitive = { KIND_RWLOCK, WRITE } },
	{ "read_lock read_lock_[bi][hr]* arch_read_lock* cond_resched_rwlock_read",
	  .primitive = { KIND_RWLOCK, READ } },
	{ "write_lock write_lock_[bin][hre]* arch_write_lock* cond_resched_rwlock_write",
	  .primitive = { KIND_RWLOCK, WRITE } },
	{ "read_trylock write_trylock", .primitive = { KIND_RWLOCK, TRY_ONLY } },
	{ "read_unlock* write_unlock* rt_read_unlock rt_write_unlock",
	  .primitive = { KIND_RWLOCK, UNLOCK } },

	/* Mutexes. The slow path differs from mutex_lock() by its underscores alone. */
	{ "*mutex_lock* *mutex_trylock* *mutex_unlock* __ww_mutex_check_waiters", FN_LOCK_TEXT },
	{ "mutex_* ww_mutex_*", FN_LOCK_API, TYPE_MUTEX },
	{ "__mutex_lock __ww_mutex_lock mutex_lock_common mutex_lock*_slowpath "
	  "ww_mutex_lock*_slowpath mutex_spin_on_owner mutex_optimistic_spin "
	  "mutex_can_spin_on_owner mspin_lock mcs_spin_lock", FN_SLOW_PATH, TYPE_MUTEX },
	{ "mutex_lock* ww_mutex_lock*",
	  FN_SLEEPS | FN_WAITER_WAKES, TYPE_MUTEX, { KIND_MUTEX, WRITE } },
	{ "mutex_unlock* ww_mutex_unlock", FN_RELEASES, .primitive = { KIND_MUTEX, UNLOCK } },
	{ "mutex_trylock*", .primitive = { KIND_MUTEX, TRY_ONLY } },
	{ "mutex_*spin*", .primitive = { KIND_MUTEX, WRITE, INTERNAL } },
	{ "atomic_dec_and_mutex_lock refcount_dec_and_mutex_lock",
	  .primitive = { KIND_MUTEX, WRITE, 1 } },
	/* Mutexes and rwsems share the queue of optimistic spinners. */
	{ "*osq_lock *osq_unlock osq_wait_next", FN_SLOW_PATH },
	{ "osq_* *_osq_*lock", .primitive = { KIND_NONE, LOCK, INTERNAL } },

	/* Rt-mutexes, and the locks that PREEMPT_RT builds from them */
	{ "*_rt_mutex mark_wakeup_next_waiter remove_waiter", FN_LOCK_TEXT },
	{ "rtlock_* rwbase_*", FN_LOCKING },
	{ "rt_mutex_* rt_spin_*", FN_LOCKING | FN_LOCK_API, TYPE_RT_MUTEX },
	{ "rt_read_*", FN_LOCKING | FN_LOCK_API, TYPE_RT_RWLOCK_READ },
	{ "rt_write_*", FN_LOCKING | FN_LOCK_API, TYPE_RT_RWLOCK_WRITE },
	{ "rtmutex_spin_on_owner rt_spin_lock_slowlock*", FN_SLOW_PATH, TYPE_RT_MUTEX },
	{ "rtlock_slowlock*", FN_SLOW_PATH | FN_SLEEPS, TYPE_RT_MUTEX },
	{ "rt_mutex_slowlock*",
	  FN_SLOW_PATH | FN_SLEEPS, TYPE_RT_MUTEX, { KIND_MUTEX, WRITE, INTERNAL } },
	{ "rt_mutex_lock*", FN_SLEEPS, TYPE_RT_MUTEX, { KIND_MUTEX, WRITE } },
	{ "rt_spin_lock*", FN_SLEEPS, TYPE_RT_MUTEX },
	{ "rt_read_lock", FN_SLEEPS, TYPE_RT_RWLOCK_READ, { KIND_RWLOCK, READ } },
	{ "rt_write_lock*", FN_SLEEPS, TYPE_RT_RWLOCK_WRITE, { KIND_RWLOCK, WRITE } },
	{ "rwbase_read_lock", FN_SLEEPS, TYPE_RT_RWLOCK_READ, { KIND_RWSEM, READ, INTERNAL } },
	{ "rwbase_write_lock", FN_SLEEPS, TYPE_RT_RWLOCK_WRITE, { KIND_RWSEM, WRITE, INTERNAL } },
	{ "rt_mutex_*unlock rt_mutex_wake_up_q rt_*_unlock rwbase_*_unlock", FN_RELEASES },
	{ "rwbase_*", .primitive = { KIND_RWSEM, UNLOCK, INTERNAL } },
	{ "rt_mutex_unlock", .primitive = { KIND_MUTEX, UNLOCK } },
	/* Every kind gets here by a tail call, which leaves no frame to show the kind. */
	{ "rt_mutex_slowunlock", .primitive = { KIND_NONE, UNLOCK, INTERNAL } },
	/* A program's PI futex. */
	{ "rt_mutex_*proxy_lock rt_mutex_timed_futex_lock", FN_NO_LOCK_SLEEP },

	/* Rwsems */
	{ "rwsem_down_* ldsem_down_*", FN_LOCK_TEXT },
	{ "up_read up_read_non_owner rwsem_wake", FN_LOCKING },
	{ "down_read_trylock down_write_trylock", .primitive = { KIND_RWSEM, TRY_ONLY } },
	{ "down_read*",
	  FN_LOCKING | FN_LOCK_API | FN_SLEEPS, TYPE_RWSEM_READ, { KIND_RWSEM, READ } },
	{ "down_write*",
	  FN_LOCKING | FN_LOCK_API | FN_SLEEPS, TYPE_RWSEM_WRITE, { KIND_RWSEM, WRITE } },
	{ "rwsem_down_read_* call_rwsem_down_read_*", FN_SLOW_PATH | FN_SLEEPS, TYPE_RWSEM_READ },
	{ "rwsem_down_write_* call_rwsem_down_write_*", FN_SLOW_PATH | FN_SLEEPS, TYPE_RWSEM_WRITE },
	{ "rwsem_*spin_on_owner rwsem_optimistic_spin", FN_SLOW_PATH, TYPE_RWSEM_WRITE },
	{ "rwsem_down_* rwsem_del_wake_waiter", FN_WAITER_WAKES },
	{ "up_read*", FN_RELEASES, .primitive = { KIND_RWSEM, UNLOCK } },
	{ "up_write downgrade_write", FN_LOCKING | FN_RELEASES, .primitive = { KIND_RWSEM, UNLOCK } },
	{ "up_read* rwbase_read_unlock rt_read_unlock", FN_READER_UNLOCKS },
	{ "up_write downgrade_write rwbase_write_unlock rt_write_unlock", FN_WRITER_UNLOCKS },
	{ "*rwsem_wake rwsem_do_wake *rwsem_downgrade_wake", FN_RELEASES },
	{ "rwsem_down_read*", .primitive = { KIND_RWSEM, READ, INTERNAL } },
	{ "rwsem_down_write*", .primitive = { KIND_RWSEM, WRITE, INTERNAL } },
	{ "rwsem_*wake", .primitive = { KIND_RWSEM, UNLOCK, INTERNAL } },
	{ "rwsem_*spin*", .primitive = { KIND_RWSEM, LOCK, INTERNAL } },

	/* Semaphores */
	{ "down down_*", FN_LOCK_TEXT },
	{ "down down_interruptible down_killable down_timeout",
	  FN_SLEEPS, TYPE_SEMAPHORE, { KIND_SEMAPHORE, WRITE } },
	{ "down_common", FN_SLEEPS, TYPE_SEMAPHORE, { KIND_SEMAPHORE, WRITE, INTERNAL } },
	{ "down_trylock", .primitive = { KIND_SEMAPHORE, TRY_ONLY } },
	{ "up", FN_LOCK_TEXT | FN_RELEASES, .primitive = { KIND_SEMAPHORE, UNLOCK } },

	/* Per-CPU rwsems */
	{ "percpu_down_*", FN_LOCKING },
	{ "percpu_down_read*",
	  FN_LOCK_API | FN_SLEEPS, TYPE_PERCPU_SEM_READ, { KIND_PERCPU_RWSEM, READ } },
	{ "percpu_down_write*", FN_LOCK_API, TYPE_PERCPU_SEM_WRITE },
	{ "percpu_down_write",
	  FN_SLEEPS, TYPE_PERCPU_SEM_WRITE, { KIND_PERCPU_RWSEM, WRITE } },
	{ "percpu_up_*", FN_LOCKING | FN_RELEASES, .primitive = { KIND_PERCPU_RWSEM, UNLOCK } },
	{ "percpu_rwsem_wait",
	  FN_LOCKING | FN_SLEEP_PATH, .primitive = { KIND_PERCPU_RWSEM, LOCK, INTERNAL } },
	{ "percpu_rwsem_wake_function", FN_RELEASES },

	/* Folios, buffers, sockets, VMAs and file locks, which no lock tracepoint sees */
	{ "folio_wait_bit* folio_lock folio_lock_killable folio_lock_or_retry folio_put_wait_locked "
	  "migration_entry_wait_on_locked softleaf_entry_wait_on_locked wait_on_page_bit* lock_page "
	  "lock_page_killable lock_page_or_retry put_and_wait_on_page_locked",
	  FN_SLEEPS, TYPE_FOLIO },
	{ "*wait*writeback* *fdatawait* *wait*stable*", FN_WRITEBACK },
	{ "lock_buffer wait_on_buffer", FN_SLEEPS, TYPE_BUFFER },
	{ "lock_sock lock_sock_nested lock_sock_fast", FN_SLEEPS, TYPE_SOCKET },
	{ "__vma_start_exclude_readers __vma_enter_locked __vma_start_write vma_mark_detached "
	  "__vma_exclude_readers_for_detach", FN_SLEEPS, TYPE_VMA },
	{ "locks_lock_inode_wait flock_lock_inode_wait posix_lock_inode_wait do_lock_file_wait "
	  "fcntl_setlk fcntl_setlk64", FN_SLEEPS, TYPE_FILE_LOCK },
	{ "vma_start_write*", FN_WRAPPER },
	{ "vma_refcount_put vma_end_read", FN_RELEASES | FN_READER_UNLOCKS },
	{ "wake_page_function folio_wake_bit folio_unlock folio_end_read wake_up_page_bit "
	  "unlock_page unlock_buffer release_sock", FN_RELEASES },

	/* The scheduler */
	{ "__schedule", FN_SCHEDULER | FN_OWN_CPU },
	{ "sched_tick scheduler_tick hrtick sched_ttwu_pending __hrtimer_run_queues "
	  "hrtimer_interrupt", FN_OWN_CPU },
	{ "schedule schedule_idle schedule_preempt_disabled schedule_rtlock schedule_timeout* "
	  "schedule_hrtimeout* io_schedule io_schedule_timeout preempt_schedule "
	  "preempt_schedule_common preempt_schedule_irq preempt_schedule_notrace cond_resched yield "
	  "yield_to wait_for_completion* wait_for_common* __wait_on_bit* out_of_line_wait_on_bit* "
	  "bit_wait bit_wait_io* bit_wait_timeout do_nanosleep hrtimer_nanosleep_restart "
	  "alarm_timer_nsleep_restart usleep_range*", FN_LOCK_TEXT },
	{ "schedule schedule_preempt_disabled schedule_timeout schedule_rtlock io_schedule* "
	  "rt_mutex_schedule bit_wait* *wait_on_bit* sleep_on_page* sleep_on_buffer", FN_SLEEP_PATH },
	{ "preempt_schedule* cond_resched*", FN_NO_LOCK_SLEEP },
	{ "try_to_wake_up ttwu_* wake_up_process wake_up_state wake_up wake_up_common* "
	  "wake_up_locked* wake_up_bit default_wake_function autoremove_wake_function",
	  FN_WAKE_PATH },
	/* Unlocks often end in a tail call of these. */
	{ "wake_up_q rcuwait_wake_up wake_bit_function", FN_RELEASES },

	/* Wrappers */
	{ "*_lock *_lock_* *_lock[0-9] lock_* *_unlock *_unlock_* unlock_* *_trylock* *_relock* "
	  "*_ilock* *_iunlock* lockref_* *rq_lock* *_down_read *_down_write *_up_read *_up_write "
	  "fdget_pos folio_wait_bit* folio_wait_writeback* folio_wake_bit *wait_on_* *wake_up*",
	  FN_WRAPPER },
	/* Every lock of an XFS buffer is taken through this chain of helpers. */
	{ "xfs_buf_find* xfs_buf_lookup xfs_buf_get_map xfs_buf_read_map xfs_trans_get_buf_map "
	  "xfs_trans_read_buf_map", FN_WRAPPER },
	{ "*raw_spin_rq_lock*", FN_RQ_WRAPPER },
	{ "mmap_read_*lock* mmap_write_*", FN_TRACED_CALL },
	/* As in spin_lock(), inode_lock() and guard(), but not in block or clock. */
	{ "lock* *[!bc]lock* class_*_??*structor", FN_INLINE_WRAPPER },

	/*
	 * What tasks sleep for, other than locks. The first row with a function anywhere on a stack
	 * counts, so causes come before the means of waiting.
	 */
	{ "handle_userfault", .sleep = { "a userfaultfd handler" } },
	{ "request_wait_answer fuse_simple_*request fuse_get_req* fuse_wait_on_*",
	  .sleep = { "a FUSE server" } },
	{ "rpc_wait_bit_* __rpc_execute rpc_wait_for_* nfs_wait_* nfs4_wait_*",
	  .sleep = { "an NFS server" } },
	{ "wait_for_response cifs_wait_* ceph_mdsc_wait_* ceph_mdsc_do_request p9_client_rpc",
	  .sleep = { "a file server" } },
	{ "jbd2_log_wait_commit wait_transaction_* add_transaction_credits do_get_write_access "
	  "jbd2_journal_lock_updates __jbd2_log_wait_for_space xlog_wait* xlog_grant_head_wait "
	  "xlog_cil_force* *xfs_log_force* xfs_ail_push_all_sync wait_current_trans "
	  "wait_for_commit txg_wait_* zil_commit*", .sleep = { "a file system's journal" } },
	{ "balance_dirty_pages* wb_wait_for_completion *wait*writeback* *fdatawait* *wait*stable* "
	  "btrfs_start_ordered_extent*", .sleep = { "writeback to a disk" } },
	{ "blk_mq_get_tag get_request* rq_qos_wait wbt_wait blk_queue_enter __bio_queue_enter "
	  "blk_mq_freeze_queue_wait md_write_start md_flush_request raid5_get_active_stripe "
	  "wait_barrier raise_barrier", .sleep = { "a block device's queue" } },
	{ "__wait_on_buffer submit_bio_wait blk_execute_rq blk_io_schedule blk_wait_io "
	  "xfs_buf_iowait *iomap_dio_rw *blockdev_direct_IO *blkdev_direct_IO* inode_dio_wait "
	  "md_super_wait", .sleep = { "disk I/O" } },
	{ "synchronize_*rcu* synchronize_sched* *wait_rcu_gp *rcu_barrier rcu_sync_enter "
	  "exp_funnel_lock", .sleep = { "an RCU grace period" } },
	{ "flush_work *flush_workqueue drain_workqueue *cancel_work_* work_on_cpu* "
	  "*lru_add_drain_all kthread_flush_work kthread_flush_worker",
	  .sleep = { "a work item" } },
	{ "smp_call_function* on_each_cpu* *stop_cpus stop_one_cpu stop_two_cpus multi_cpu_stop",
	  .sleep = { "other CPUs" } },
	{ "reclaim_throttle throttle_direct_reclaim congestion_wait wait_iff_congested "
	  "*mem_cgroup_handle_over_high mem_cgroup_oom_synchronize", .sleep = { "free memory" } },
	{ "*refrigerator", .sleep = { "the freezer" } },
	{ "netdev_wait_allrefs*", .sleep = { "the last reference to a network device" } },
	{ "coredump_wait coredump_task_exit", .sleep = { "a core dump" } },
	{ "usb_start_wait_urb usb_kill_urb usb_sg_wait", .sleep = { "a USB device" } },
	{ "dma_fence_*wait*", .sleep = { "a GPU" } },
	{ "io_schedule*", .sleep = { "I/O" } },
	{ "msleep* usleep_range*", .sleep = { "a timer, perhaps in a loop" } },
	/* These callers may sleep for any of the above too, as in a page fault. */
	{ "jbd2_journal_commit_transaction btrfs_commit_transaction",
	  .sleep = { "a file system's journal" } },
	{ "copy_process*", .sleep = { "" } },
	{ "wait_for_vfork_done kernel_clone *do_fork", .sleep = { "its child of vfork" } },
	{ "futex_wait* futex_do_wait futex_lock_pi",
	  .sleep = { "a futex: a program's own lock, or work", true } },
	{ "do_wait zap_pid_ns_processes", .sleep = { "a child process", true } },
	{ "ep_poll do_epoll_wait do_select do_sys_poll poll_schedule_timeout *pipe_read "
	  "*pipe_write pipe_wait* n_tty_read sk_wait_data sk_stream_wait_* inet_csk_accept "
	  "unix_stream_*read* unix_stream_data_wait __skb_wait_for_more_packets eventfd_read "
	  "inotify_read devkmsg_read do_syslog fuse_dev_do_read io_cqring_wait read_events",
	  .sleep = { "a pipe, a socket or other input", true } },
	{ "*sigsuspend do_sigtimedwait *sys_pause do_signal_stop ptrace_stop",
	  .sleep = { "a signal", true } },
	{ "*nanosleep", .sleep = { "a timer", true } },
	{ "wait_for_completion* wait_for_common*", .sleep = { "a completion" } },

	/* Ways into the kernel */
	{ "*sys_* *syscall* entry_* vfs_* asm_* exc_* el0* ret_from_* kthread worker_thread "
	  "process_one_work *softirq* *sysvec_*", FN_ENTRY_CODE },
	{ "do_softirq* handle_softirqs softirqentry_text_start", .entry = ENTRY_SOFTIRQ },
	{ "sysvec_* asm_sysvec_* common_interrupt asm_common_interrupt do_IRQ smp_*_interrupt "
	  "handle_irq_event* hrtimer_interrupt gic_handle_irq do_interrupt_handler "
	  "handle_domain_irq generic_handle_arch_irq handle_IPI do_irq timer_interrupt "
	  "doorbell_exception do_irq_async do_io_irq do_ext_irq", .entry = ENTRY_HARDIRQ },
	{ "exc_nmi do_nmi default_do_nmi", .entry = ENTRY_NMI },
	/* Not "*page_fault": KVM handles its guests' faults inside an ioctl. */
	{ "exc_page_fault asm_exc_page_fault do_user_addr_fault do_page_fault page_fault "
	  "async_page_fault do_mem_abort do_translation_fault do_DataAbort do_PrefetchAbort "
	  "handle_page_fault hash__do_page_fault do_hash_fault data_access_common* "
	  "instruction_access_common* do_dat_exception do_protection_exception do_exception",
	  .entry = ENTRY_PAGE_FAULT },
	{ "kthread worker_thread smpboot_thread_fn cpu_startup_entry", .entry = ENTRY_KTHREAD },
	{ "schedule preempt_schedule_irq irqentry_exit* exit_to_user_mode*",
	  .entry = ENTRY_BACK_IN_TASK },
	{ "do_syscall* x64_sys_call invoke_syscall el0_svc* system_call* entry_SYSCALL_64* "
	  "ret_fast_syscall", FN_DISPATCHER },
	/* All that is left on the stack of a system call that ends in a tail call. */
	{ "vm_mmap_pgoff", .syscall = "mmap" }, { "__vm_munmap", .syscall = "munmap" },
	{ "do_mprotect_pkey", .syscall = "mprotect" }, { "do_madvise", .syscall = "madvise" },
	{ "do_futex", .syscall = "futex" }, { "do_unlinkat", .syscall = "unlink" },
	{ "do_sys_open do_sys_openat2", .syscall = "open" }, { "do_mkdirat", .syscall = "mkdir" },
	{ "do_rmdir", .syscall = "rmdir" }, { "do_renameat2", .syscall = "rename" },
	{ "do_epoll_wait", .syscall = "epoll_wait" }, { "do_epoll_ctl", .syscall = "epoll_ctl" },
	{ "do_writev", .syscall = "writev" }, { "do_readv", .syscall = "readv" },
};

const char *const kernel_spinlock_slow_paths[] = {
	"queued_spin_lock_slowpath", "native_queued_spin_lock_slowpath",
	"__pv_queued_spin_lock_slowpath", "arch_spin_lock_wait", NULL,
};

/* SYSCALL_DEFINE() puts a prefix and an infix before the name of a system call. */
static const char *const syscall_prefixes[] = {
	"__x64_", "__ia32_", "__x32_", "__arm64_", "__s390x_", "__s390_", "__powerpc_", "__riscv_",
	"__se_", "__do_", "",
};
static const char *const syscall_infixes[] = {
	"sys_", "compat_sys_", "SyS_", "SYSC_", "compat_SyS_", "C_SYSC_",
};

/* System calls whose names differ between architectures. */
static const char *const syscall_synonyms[][2] = {
	{ "mmap_pgoff", "mmap" }, { "old_mmap", "mmap" }, { "mmap2", "mmap" },
	{ "newstat", "stat" }, { "newlstat", "lstat" }, { "newfstat", "fstat" },
	{ "futex_time32", "futex" },
};
/* clang-format on */

static const char *after_prefix(const char *name, const char *prefix)
{
	return text_starts_with(name, prefix) ? name + strlen(prefix) : NULL;
}

/* The globs of all rows, in order. They are listed once, and never change after that. */
static struct listed_glob {
	uint64_t pairs; /* see letter_pairs() */
	const struct function_row *row;
	char text[MAX_GLOB];
} globs[MAX_GLOBS];
static size_t glob_count;

/* A hashed bit for each two adjacent letters. A name that a glob matches has all of its bits. */
static uint64_t letter_pairs(const char *text, bool is_glob)
{
	uint64_t pairs = 0;

	for (; text[0] && text[1] && !(is_glob && (text[0] == '[' || text[1] == '[')); text++)
		if (!is_glob || !(strchr("*?", text[0]) || strchr("*?", text[1])))
			pairs |= BIT(((uint8_t)text[0] * 7U + (uint8_t)text[1]) % 64);
	return pairs;
}

static void list_globs(void)
{
	for (const struct function_row *row = rows; row < rows + COUNT_OF(rows); row++)
		for (const char *text = row->names; *text; text += *text == ' ') {
			const size_t length = strcspn(text, " ");

			if (glob_count == MAX_GLOBS || length >= MAX_GLOB)
				abort();

			struct listed_glob *glob = &globs[glob_count++];
			memcpy(glob->text, text, length);
			glob->pairs = letter_pairs(glob->text, true);
			glob->row = row;
			text += length;
		}
}

static const char *syscall_of_handler(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(syscall_prefixes); i++) {
		const char *rest = after_prefix(name, syscall_prefixes[i]);

		for (size_t n = 0; rest && n < COUNT_OF(syscall_infixes); n++)
			if (text_starts_with(rest, syscall_infixes[n]))
				return rest + strlen(syscall_infixes[n]);
	}
	return NULL;
}

static void set_syscall(struct kernel_function *function, const char *name)
{
	const char *handled = syscall_of_handler(name);
	const char *worked = after_prefix(name, *name == 'k' ? "ksys_" : "__sys_");

	if (handled || worked)
		function->syscall = handled ? handled : worked;
	if (function->syscall && !handled)
		function->traits |= FN_SYSCALL_WORKER;
	for (size_t i = 0; i < COUNT_OF(syscall_synonyms); i++)
		if (text_equal(function->syscall, syscall_synonyms[i][0]))
			function->syscall = syscall_synonyms[i][1];
}

/* A recording has many distinct frames, so fnmatch() is the last test. */
struct kernel_function kernel_function_named(const char *name)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *bare = name + strspn(name, "_");
	const char *without_raw = after_prefix(bare, *bare == 'd' ? "do_raw_" : "raw_");
	const uint64_t absent = ~letter_pairs(name, false);
	struct kernel_function function = { 0 };

	pthread_once(&once, list_globs);
	for (const struct listed_glob *glob = globs; glob < globs + glob_count; glob++) {
		const struct function_row *row = glob->row;

		if (glob->pairs & absent ||
		    !(text_matches(glob->text, *glob->text == '_' ? name : bare) ||
		      text_matches(glob->text, without_raw)))
			continue;
		function.traits |= row->traits;
		function.type = function.type ? function.type : row->type;
		function.entry = function.entry ? function.entry : row->entry;
		function.syscall = function.syscall ? function.syscall : row->syscall;
		if (!function.sleep && row->sleep.what)
			function.sleep = &row->sleep;
		if (!function.primitive && (row->primitive.operations || row->primitive.argument))
			function.primitive = &row->primitive;
	}
	if (function.primitive && !function.primitive->operations)
		function.primitive = NULL;
	set_syscall(&function, name);
	return function;
}
