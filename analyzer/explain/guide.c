/*
 * Names, what a lock guards, and the settings named here were checked against Linux 5.10, 6.1, 6.12
 * and 7.2. The causes and the advice are model-labelled: they follow from who takes the lock.
 * Advice gets followed on hosts in trouble, so a remedy that costs or breaks something says so, and
 * one that can destroy data is left out. An entry for some versions stands before the one for all
 * others.
 */
#include "analyzer/explain/guide.h"

#include "analyzer/model/observed.h"
#include "base/str.h"

#define FIND_MMAP_HOLDER                                                                           \
	"Find the holder first, since the tasks that wait are often only its victims. If they "    \
	"hold it too, reuse buffers instead of mapping them."
#define WAL_WRITE "*@XLogFlush *@XLogBackgroundFlush"
#define BATCH_FSYNC                                                                                \
	"Let one fsync serve several writes, and confirm none before it returns; or spread the "   \
	"work over several file systems."
#define PREALLOCATE                                                                                \
	"Use more files, or reserve space ahead of the writes (fallocate --keep-size, or an "      \
	"extent size hint), which fills the disk sooner."
#define SPLIT_QDISC                                                                                \
	"If the qdisc shapes no traffic, use mq, with a qdisc for each transmit queue. In place "  \
	"of htb or tbf, mq ends the shared rate limit."

/* The first entry that matches the name and the kernel's version counts. */
static const struct guide_entry guide[] = {
	/* Memory */
	{ .names = "mm_struct.mmap_lock",
	  .lockdep = "&mm->mmap_lock &mm->mmap_sem",
	  .guards = "It guards one process's memory map.",
	  .causes = "frequent or large calls of mmap, munmap or mprotect, or readers of "
		    "/proc/PID/smaps.",
	  .advice = FIND_MMAP_HOLDER,
	  .if_hung = "Its holder often waits for I/O or memory in a page fault. ps and other "
		     "readers of /proc/PID will hang too.",
	  .since = LINUX(6, 4) },
	{ .names = "mm_struct.mmap_lock",
	  .lockdep = "&mm->mmap_lock &mm->mmap_sem",
	  .guards = "It guards one process's memory map.",
	  .causes = "mmap, munmap, mprotect or brk, which exclude page faults and readers of "
		    "/proc/PID/smaps.",
	  .advice = FIND_MMAP_HOLDER,
	  .if_hung = "Its holder often waits for I/O or memory in a page fault. ps and other "
		     "readers of /proc/PID will hang too." },
	{ .names = "lruvec.lru_lock",
	  .lockdep = "&lruvec->lru_lock",
	  .guards = "It guards the page lists of one memory cgroup on one node.",
	  .causes = "many CPUs that add or free pages at once, above all under a memory limit.",
	  .advice = "Make the cgroup reuse its memory, or spread its work over several cgroups. If "
		    "it is at its memory limit and the host has memory to spare, raise that." },
	{ .names = "pglist_data.lru_lock",
	  .lockdep = "&pgdat->lru_lock",
	  .guards = "It guards the page lists of a whole node.",
	  .causes = "many CPUs that add or free pages at once, above all under a memory limit.",
	  .advice = "Reuse memory instead of mapping and freeing it. In newer kernels, such as "
		    "6.1, each memory cgroup has its own lock." },
	{ .names = "zone.lock",
	  .lockdep = "&zone->lock",
	  .guards = "It guards the free pages of one memory zone.",
	  .causes = "pages allocated or freed faster than the per-CPU lists can buffer them.",
	  .advice = "Reuse memory instead of freeing it. The kernel sizes the per-CPU lists by "
		    "itself, and setting their size ends that.",
	  .since = LINUX(6, 7) },
	{ .names = "zone.lock",
	  .lockdep = "&zone->lock",
	  .guards = "It guards the free pages of one memory zone.",
	  .causes = "pages allocated or freed faster than the per-CPU lists can buffer them.",
	  .advice = "Reuse memory instead of freeing it. Or set vm.percpu_pagelist_high_fraction "
		    "to N, at least 8: the lists may then hold 1/N of all memory, so reclaim "
		    "starts sooner. 0 undoes that.",
	  .since = LINUX(6, 1) },
	{ .names = "zone.lock",
	  .lockdep = "&zone->lock",
	  .guards = "It guards the free pages of one memory zone.",
	  .causes = "pages allocated or freed faster than the per-CPU lists can buffer them.",
	  .advice = "Reuse memory instead of freeing it." },
	{ .names = "page.ptl",
	  .lockdep = "ptlock_ptr(*)",
	  .guards = "It guards one page of a page table; on x86-64, one of the lowest level maps 2 "
		    "MB.",
	  .causes = "threads that fault in, or unmap, neighbouring addresses.",
	  .advice = "Give each thread its own range. Faulting memory in beforehand (MAP_POPULATE) "
		    "and huge pages help too, but take memory that may never be used." },
	{ .names = "mm_struct.page_table_lock",
	  .lockdep = "&mm->page_table_lock",
	  .guards = "It guards the upper levels of one process's page tables, and the setup of new "
		    "anonymous mappings.",
	  .causes = "many threads that touch fresh mappings at once.",
	  .advice = "Reuse mappings, or fault in the parts that will be used before the threads "
		    "start." },
	{ .names = "anon_vma.rwsem",
	  .lockdep = "&anon_vma->rwsem",
	  .guards = "It guards the list of mappings that share anonymous pages after a fork.",
	  .causes = "many children of one parent that fork, exit or split mappings, or reclaim and "
		    "migration of their pages.",
	  .advice = "Keep workers alive longer, and start other programs with posix_spawn instead "
		    "of fork." },
	{ .names = "address_space.i_mmap_rwsem",
	  .lockdep = "&mapping->i_mmap_rwsem",
	  .guards = "It guards the list of all mappings of one file.",
	  .causes = "many processes that start or exit, since all map the same libraries; or "
		    "faults in shared hugetlb memory.",
	  .advice = "Start fewer short-lived processes." },
	{ .names = "xarray.xa_lock",
	  .lockdep = "&xa->xa_lock",
	  .guards = "It guards one XArray, most often the page cache of one file.",
	  .causes = "many CPUs that add, write back or evict pages of the same file.",
	  .advice = "If the callers are of the page cache, spread the data over more files." },
	{ .names = "kmem_cache_node.list_lock",
	  .lockdep = "&n->list_lock",
	  .guards = "It guards the partly used slabs of one cache on one node.",
	  .causes = "objects allocated on one CPU and freed on another at a high rate.",
	  .advice = "Find the cache from the callers' stacks, and allocate fewer of its objects, "
		    "or free them on the CPU that allocated them." },
	{ .names = "vmap_area_lock free_vmap_area_lock rb_list.lock",
	  .lockdep = "&vn->busy.lock &vn->lazy.lock",
	  .guards = "It guards the kernel's vmalloc address space.",
	  .causes = "threads created and destroyed at a high rate, since their stacks live there.",
	  .advice = "If the callers create threads, keep those in a pool." },
	{ .names = "swap_info_struct.lock",
	  .guards = "It guards the allocation of slots on one swap device.",
	  .causes = "many CPUs that swap at once.",
	  .advice = "Swap less, or add swap devices of equal priority." },
	{ .names = "folio.PG_locked",
	  .guards = "It is held on a page while that is read from disk, copied into or truncated.",
	  .causes = "several tasks that need a page which is still being read, so the disk sets "
		    "the pace.",
	  .advice = "Check the disk's latency, and whether memory pressure evicts pages that are "
		    "still needed.",
	  .if_hung = "Look for I/O that does not complete: a failed or throttled disk, or an "
		     "unreachable file server." },
	{ .names = "folio.PG_writeback",
	  .guards = "It marks a page that is being written to disk.",
	  .causes = "fsync, truncation or reclaim waiting for a slow disk.",
	  .advice = "Check the disk's write latency, and who else writes to it.",
	  .if_hung = "Look for I/O that does not complete: a failed or throttled disk, or an "
		     "unreachable file server." },
	{ .names = "buffer_head.BH_Lock",
	  .guards = "It is held on a block of file system metadata during its I/O or a change.",
	  .causes = "a slow disk under a bitmap, inode or journal block that many tasks need.",
	  .advice = "Check the disk's latency." },

	/* Scheduling, timers and tasks */
	{ .names = "rq.__lock",
	  .lockdep = "&rq->__lock &rq->lock",
	  .guards = "It guards one CPU's run queue.",
	  .causes = "very frequent wake-ups, or idle CPUs that all try to pull tasks from one busy "
		    "CPU.",
	  .advice = "Look for more busy threads than CPUs, or many pinned to a few. In a guest, "
		    "check the steal time first." },
	{ .names = "task_struct.pi_lock",
	  .lockdep = "&p->pi_lock",
	  .guards = "It serializes the wake-ups of one task, and is held while its run queue is "
		    "locked.",
	  .causes = "many wakers of one task, or a contended run queue.",
	  .advice = "Look at the run queues' locks first, or else batch the wake-ups." },
	{ .names = "rcu_node.lock",
	  .lockdep = "rcu_node_[0-9]",
	  .guards = "It guards RCU's record of which CPUs of one group have passed a grace period.",
	  .causes = "CPUs that all report at the same tick, or readers that are often preempted.",
	  .advice = "In a guest, check the steal time first. Booting with skew_tick=1 spreads the "
		    "ticks, and uses more power." },
	{ .names = "timer_base.lock",
	  .lockdep = "&base->lock",
	  .guards = "It guards one CPU's timer wheel.",
	  .causes = "timers, such as TCP's, that other CPUs keep changing.",
	  .advice = "Handle each connection on one CPU." },
	{ .names = "hrtimer_cpu_base.lock",
	  .lockdep = "hrtimer_bases.lock",
	  .guards = "It guards one CPU's high-resolution timers.",
	  .causes = "many short timeouts that are cancelled from other CPUs.",
	  .advice = "Use fewer timed waits." },
	{ .names = "worker_pool.lock",
	  .guards = "It guards one pool of kernel workers and its queue.",
	  .causes = "many CPUs that queue small work items to an unbound workqueue.",
	  .advice = "Find the workqueue from the callers' stacks. If it has an affinity_scope in "
		    "/sys/devices/virtual/workqueue, a narrower one splits the pool, but may leave "
		    "CPUs idle." },
	{ .names = "tasklist_lock",
	  .guards = "It guards the tree of all processes.",
	  .causes = "a high rate of fork, exit and wait, or a parent that waits among very many "
		    "children.",
	  .advice = "Start fewer short-lived processes and threads." },
	{ .names = "sighand_struct.siglock",
	  .lockdep = "&sighand->siglock",
	  .guards = "It guards the signal state of one process.",
	  .causes = "many threads that get signals, change their masks or use CPU-time timers, as "
		    "profilers do.",
	  .advice = "Lower the rate of signals." },
	{ .names = "futex_hash_bucket.lock",
	  .lockdep = "&fhb->lock &futex_queues*.lock",
	  .guards = "It guards one bucket of futex waiters.",
	  .causes = "a contended lock or condition variable in a program.",
	  .advice = "Find the program's lock with 'lockscope recipe user'. If many different words "
		    "collide, enlarge the process's table with prctl(PR_FUTEX_HASH), after which "
		    "it no longer grows by itself.",
	  .since = LINUX(6, 17) },
	{ .names = "futex_hash_bucket.lock",
	  .lockdep = "&fhb->lock &futex_queues*.lock",
	  .guards = "It guards one bucket of futex waiters.",
	  .causes = "a contended lock or condition variable in a program; less often, unrelated "
		    "futexes in one bucket.",
	  .advice = "Find the program's lock with 'lockscope recipe user'." },
	{ .names = "wait_queue_head.lock",
	  .guards = "It guards one wait queue; the callers' stacks tell whose.",
	  .causes = "many sleepers and wakers of one pipe, socket or event.",
	  .advice = "Give each thread its own pipe, socket or event, or wake fewer at a time." },

	/* Files */
	{ .names = "inode.i_rwsem",
	  .lockdep = "&sb->s_type->i_mutex_key &type->i_mutex_dir_key &inode->i_rwsem "
		     "&inode->i_sb->s_type->i_mutex_dir_key",
	  .guards = "It serializes writes and attribute changes of one file, or changes to one "
		    "directory.",
	  .causes = "many writers of one file, or many creations and removals in one directory.",
	  .advice = "Spread the work over more files or directories.",
	  .if_hung = "Its holder often waits for I/O in a write: check the disk, and io.max of the "
		     "holder's cgroup." },
	{ .names = "inode.i_lock",
	  .lockdep = "&sb->s_type->i_lock_key",
	  .guards = "It guards the state of one inode.",
	  .causes = "many CPUs that dirty or extend the same file.",
	  .advice = "Spread the work over more files." },
	{ .names = "dentry.d_lock",
	  .lockdep = "&dentry->d_lock",
	  .guards = "It guards one name in the dentry cache, and its reference count.",
	  .causes =
		  "many CPUs that open the same path, or create and remove names in one directory.",
	  .advice = "Keep much-used files open, or spread the names over more directories." },
	{ .names = "",
	  .lockdep = "&lockref->lock",
	  .guards = "It guards an object with a reference count, most often a name in the dentry "
		    "cache.",
	  .causes =
		  "many CPUs that open the same path, or create and remove names in one directory.",
	  .advice = "Keep much-used files open, or spread the names over more directories." },
	{ .names = "rename_lock",
	  .guards = "It guards every rename against path lookups, on all file systems.",
	  .causes = "a high rate of renames, or walks over a huge dentry tree.",
	  .advice = "Rename less often, and check /proc/sys/fs/dentry-state for a bloated cache." },
	{ .names = "super_block.s_vfs_rename_mutex",
	  .lockdep = "&type->s_vfs_rename_key",
	  .guards = "It serializes all renames between directories of one file system.",
	  .causes = "files written in one directory and moved to another.",
	  .advice = "Create temporary files in the directory where they end up, under names that "
		    "its readers ignore." },
	{ .names = "inode_hash_lock",
	  .guards = "It guards the hash table of cached inodes, of all file systems.",
	  .causes = "inodes read, created or evicted at a high rate.",
	  .advice = "Create and scan fewer files at once." },
	{ .names = "super_block.s_inode_list_lock",
	  .lockdep = "&s->s_inode_list_lock",
	  .guards = "It guards the list of one file system's cached inodes.",
	  .causes = "inodes read, created or evicted at a high rate.",
	  .advice = "Create and scan fewer files at once, or on several file systems." },
	{ .names = "files_struct.file_lock",
	  .lockdep = "&newf->file_lock &files->file_lock",
	  .guards = "It guards one process's table of file descriptors.",
	  .causes = "many threads that open, accept and close at once.",
	  .advice = "Keep descriptors open longer, or use several processes." },
	{ .names = "file.f_pos_lock",
	  .lockdep = "&f->f_pos_lock",
	  .guards =
		  "It guards the offset of one open file that several threads or processes share.",
	  .causes = "threads that read one descriptor, or workers that write to one inherited log.",
	  .advice = "For a log, write several lines at once; a crash loses those still buffered. "
		    "Or open it in each worker with O_APPEND: without that, or on NFS, they "
		    "overwrite each other. For data, use pread and pwrite." },
	{ .names = "sb_writers.rw_sem",
	  .lockdep = "sb_writers sb_pagefaults sb_internal",
	  .guards = "Every writer to a file system holds it for reading, and a freeze takes it for "
		    "writing.",
	  .causes = "fsfreeze, or a snapshot or backup that freezes the file system.",
	  .advice = "Find who freezes the file system, and shorten the time until the thaw.",
	  .if_hung = "The file system is probably frozen, and whoever froze it may have exited. "
		     "'fsfreeze -u MOUNTPOINT' thaws it, but spoils a snapshot that is still being "
		     "taken." },
	{ .names = "super_block.s_umount",
	  .lockdep = "&type->s_umount_key",
	  .guards = "It keeps a file system mounted during sync, writeback and cache shrinking.",
	  .causes = "a mount, unmount, remount or freeze that meets a long sync.",
	  .advice = "Sync single files instead of whole file systems, and mount less often." },
	{ .names = "namespace_sem mount_lock",
	  .guards = "It guards the mount trees of all namespaces.",
	  .causes = "containers that start and stop with many mounts; for namespace_sem, also "
		    "frequent reads of mountinfo.",
	  .advice = "Keep the number of mounts small, and check their propagation." },
	{ .names = "pipe_inode_info.mutex",
	  .lockdep = "&pipe->mutex",
	  .guards = "It guards one pipe, also while data is copied.",
	  .causes = "many writers or readers of one pipe, such as a shared standard output.",
	  .advice = "Give each writer a pipe, or write in larger pieces. Writes of over 4,096 "
		    "bytes may be mixed with those of others." },
	{ .names = "kernfs_root.kernfs_rwsem kernfs_rwsem kernfs_mutex",
	  .lockdep = "&root->kernfs_rwsem",
	  .guards = "It guards the tree of sysfs or of the cgroup file system.",
	  .causes = "monitoring that scans it while devices or cgroups come and go.",
	  .advice = "Scan sysfs and the cgroups less often, and keep their files open." },

	/* ext4 and xfs */
	{ .names = "journal_s.j_state_lock",
	  .lockdep = "&journal->j_state_lock",
	  .guards = "It guards the state of an ext4 journal; every change of metadata takes it to "
		    "join the transaction.",
	  .causes = "many CPUs that change metadata, or frequent commits from fsync.",
	  .advice = BATCH_FSYNC },
	{ .names = "journal_s.j_list_lock",
	  .lockdep = "&journal->j_list_lock",
	  .guards = "It guards the lists of buffers in an ext4 journal's transactions.",
	  .causes = "many CPUs that dirty metadata while the journal commits or checkpoints.",
	  .advice = "Spread the work over several file systems." },
	{ .names = "journal_s.j_checkpoint_mutex",
	  .lockdep = "&journal->j_checkpoint_mutex",
	  .guards = "It is held while an ext4 journal makes room by writing old metadata back.",
	  .causes = "a journal that is too small, or a slow disk.",
	  .advice = "Check the disk's write latency. A larger journal needs the file system "
		    "unmounted once, and takes longer to replay after a crash." },
	{ .names = "ext4_inode_info.i_data_sem",
	  .lockdep = "&ei->i_data_sem",
	  .guards = "It guards the extent tree of one ext4 file.",
	  .causes = "parallel writes that allocate blocks in the same file.",
	  .advice = "Use more files, or fill a new file with zeros before its first use, which "
		    "writes it twice." },
	{ .names = "ext4_sb_info.s_orphan_lock",
	  .lockdep = "&sbi->s_orphan_lock",
	  .guards = "It guards ext4's list of files that are being deleted or truncated.",
	  .causes = "many parallel unlinks, truncations or extending direct writes.",
	  .advice = "Delete and truncate fewer files at once. The orphan_file feature (tune2fs "
		    "1.47) avoids this lock, but an older e2fsck then refuses the file system, and "
		    "after a crash Linux 5.10 cannot mount it for writing." },
	{ .names = "bgl_lock.lock",
	  .lockdep = "&bgl->locks*.lock",
	  .guards = "It guards the bitmaps of an ext4 block group.",
	  .causes = "parallel allocation in one group, or long searches on a full or fragmented "
		    "file system.",
	  .advice = "Free some space, or work in different directories." },
	{ .names = "xfs_buf.b_sema",
	  .guards = "It is held on one block of xfs metadata until the transaction commits or the "
		    "I/O ends.",
	  .causes = "creations, removals and allocations in one allocation group, whose headers "
		    "(AGI, AGF) they all need.",
	  .advice = "Spread the work over more directories, which xfs puts in different allocation "
		    "groups." },
	{ .names = "xfs_cil.xc_ctx_lock",
	  .lockdep = "&cil->xc_ctx_lock",
	  .guards = "Every xfs commit holds it for reading, and a push of the log takes it for "
		    "writing.",
	  .causes = "frequent fsync calls beside heavy changes of metadata.",
	  .advice = BATCH_FSYNC },
	{ .names = "xlog.l_icloglock",
	  .lockdep = "&log->l_icloglock",
	  .guards = "It guards the in-memory buffers of the xfs log.",
	  .causes = "many tasks that force the log with fsync.",
	  .advice = BATCH_FSYNC },
	{ .names = "xfs_inode.i_lock",
	  .lockdep = "&xfs_nondir_ilock_class &xfs_dir_ilock_class",
	  .guards = "It guards the extents and metadata of one xfs inode.",
	  .causes =
		  "parallel writes that allocate blocks in one file, or changes to one directory.",
	  .advice = PREALLOCATE },
	{ .names = "mrlock_t.mr_lock",
	  .guards = "It guards the extents and metadata of one xfs inode. In Linux 5.10, the lock "
		    "between its page faults and truncation has this name too.",
	  .causes =
		  "parallel writes that allocate blocks in one file, or changes to one directory.",
	  .advice = PREALLOCATE },

	/* Networking */
	{ .names = "eventpoll.lock",
	  .lockdep = "&ep->lock",
	  .guards = "It guards the ready list of one epoll instance.",
	  .causes = "events for one instance that arrive on many CPUs, or threads that share it.",
	  .advice = "Give each thread its own epoll instance, and steer its connections to one CPU "
		    "(RSS or RFS)." },
	{ .names = "eventpoll.mtx",
	  .lockdep = "&ep->mtx",
	  .guards = "It serializes epoll_ctl and the delivery of events on one epoll instance.",
	  .causes = "threads that share an instance and re-arm descriptors often.",
	  .advice = "Give each thread its own epoll instance." },
	{ .names = "sock.sk_lock sock.sk_lock.slock",
	  .lockdep = "sk_lock-* slock-* k-sk_lock-* k-slock-*",
	  .guards = "It guards one socket, against both system calls and arriving packets.",
	  .causes =
		  "threads that share a socket, or packets handled on another CPU than its reader.",
	  .advice =
		  "Use a socket for each thread, and steer packets to it with RFS. Listeners need "
		  "SO_REUSEPORT, and closing one then resets the connections in its queue." },
	{ .names = "Qdisc.busylock",
	  .lockdep = "dev->qdisc_tx_busylock*",
	  .guards = "It lines up the CPUs that want to send through one queueing discipline.",
	  .causes = "all CPUs sending through one root qdisc, such as htb.",
	  .advice = SPLIT_QDISC },
	/* The catalogue gives a qdisc's root lock the name of any queue of packets. */
	{ .names = "sk_buff_head.lock qdisc_skb_head.lock",
	  .lockdep = "&sch->q.lock &sch->root_lock_key",
	  .callers = "__dev_queue_xmit* __dev_xmit_skb* sch_direct_xmit* net_tx_action* *qdisc* "
		     "de*queue_skb* fq_codel_*",
	  .guards = "It guards one queueing discipline.",
	  .causes = "all CPUs sending through one root qdisc, such as htb.",
	  .advice = SPLIT_QDISC },
	{ .names = "netdev_queue._xmit_lock",
	  .lockdep = "_xmit_*",
	  .guards = "It guards one transmit queue of a network device.",
	  .causes = "more sending CPUs than queues.",
	  .advice = "Map CPUs to queues with XPS. ethtool -L adds queues, but many drivers take "
		    "the link down for that." },
	{ .names = "rtnl_mutex",
	  .guards = "It serializes most changes to the network configuration, across namespaces.",
	  .causes = "containers that start and stop, or monitoring that queries slow drivers.",
	  .advice = "Create and destroy interfaces less often, and poll with ethtool or ip less "
		    "often.",
	  .if_hung = "A driver or the removal of a device is often what holds it. Check the "
		     "kernel's log." },
	{ .names = "nf_conntrack_locks",
	  .lockdep = "&nf_conntrack_locks*",
	  .guards = "They guard the buckets of the connection tracking table.",
	  .causes = "a high rate of new connections, or dumps of a large table.",
	  .advice = "Reuse connections, and dump the table less often. notrack avoids the lock, "
		    "but breaks NAT and stateful firewall rules for that traffic." },

	/* Control groups */
	{ .names = "cgroup_mutex",
	  .guards = "It serializes all changes to cgroups.",
	  .causes = "containers that start and stop, and tasks moved between cgroups.",
	  .advice = "Create and remove cgroups less often." },
	{ .names = "cgroup_threadgroup_rwsem",
	  .guards = "Every fork and exit holds it for reading, and moving a process to another "
		    "cgroup takes it for writing.",
	  .causes = "writes to cgroup.procs, each of which can wait for an RCU grace period.",
	  .advice = "Start processes in their cgroup (CLONE_INTO_CGROUP). Mounting cgroup2 with "
		    "favordynmods makes moves cheap, but slows every fork and exit, and newer "
		    "kernels undo it fully only at a reboot.",
	  .since = LINUX(6, 1) },
	{ .names = "cgroup_threadgroup_rwsem",
	  .guards = "Every fork and exit holds it for reading, and moving a process to another "
		    "cgroup takes it for writing.",
	  .causes = "frequent writes to cgroup.procs.",
	  .advice = "Move processes less often. Since Linux 5.7 they can start in their cgroup "
		    "(CLONE_INTO_CGROUP)." },
	{ .names = "css_set_lock",
	  .guards = "It guards the links between tasks and cgroups.",
	  .causes = "a high rate of fork and exit, or reads of large cgroup.procs files.",
	  .advice = "Start fewer short-lived processes, and list cgroups less often." },
	{ .names = "cgroup_rstat_lock rstat_base_lock *@*css_rstat_lock *@css_rstat_flush",
	  .lockdep = "ss_rstat_lock(ss)",
	  .guards = "It is held while the per-CPU statistics of cgroups are summed.",
	  .causes = "frequent reads of cpu.stat or io.stat over many cgroups; in newer kernels, "
		    "such as 6.1, of memory.stat too.",
	  .advice = "Read the statistics of cgroups less often." },

	/* The lock inside a sleeping lock */
	{ .names = "*.wait_lock xfs_buf.b_sema.lock",
	  .lockdep = "&lock->wait_lock &sem->wait_lock",
	  .guards = "It guards the queue of waiters of the lock that it is named after.",
	  .causes = "contention on that lock.",
	  .advice = "Treat it as one problem with the lock whose waiters it lines up." },

	/* Programs */
	{ .names = "malloc-arena main_arena",
	  .guards = "It guards an arena of malloc.",
	  .causes = "more allocating threads than arenas, or memory freed by another thread than "
		    "allocated it.",
	  .advice = "With glibc, lift any limit on arenas (MALLOC_ARENA_MAX, M_ARENA_MAX), and "
		    "raise glibc.malloc.tcache_count in GLIBC_TUNABLES; or use an allocator with "
		    "larger per-thread caches. Each takes more memory.",
	  .is_internal = true,
	  .user = true },
	{ .names = "GIL",
	  .guards = "Only the thread that has it can run Python code in its interpreter.",
	  .causes = "several threads that compute in Python.",
	  .advice = "Use processes, or move the work into code that releases the GIL. A "
		    "free-threaded build (Python 3.13 and later) has none, but runs one thread "
		    "slower and needs extensions built for it.",
	  .is_internal = true,
	  .user = true },
	{ .names = "monitor monitor@*",
	  .guards = "It is the lock of a Java object, taken by synchronized.",
	  .causes = "many threads in one synchronized method or block.",
	  .advice = "A thread dump (jstack, which pauses the JVM briefly) names the object and its "
		    "synchronized block.",
	  .user = true },
	{ .names = WAL_WRITE,
	  .guards = "It is PostgreSQL's WALWrite lock, held while the log is written and synced.",
	  .causes = "many small commits on a disk that syncs slowly.",
	  .advice = "Commit in larger transactions, or put pg_wal on a faster disk. With "
		    "synchronous_commit=off commits do not wait for it, but a crash loses the "
		    "latest ones.",
	  .is_internal = true,
	  .user = true },
	{ 0 },
};

/* Advice in place of an entry's own, for the function or system call that the lock was taken in. */
static const struct {
	const char *names, *seen, *advice;
	bool of_holders; /* the waiters' calls say nothing about the cause */
} specific[] = {
	{ "mm_struct.mmap_lock", "*smaps* *numa_map* m_start",
	  "Read /proc/PID/statm or status instead of smaps or maps: they take no lock, but have no "
	  "PSS.",
	  true },
	{ "mm_struct.mmap_lock", "*mprotect*",
	  "The cost grows with the pages in the range, so protect only those that need it.", true },
	{ "mm_struct.mmap_lock", "dup_mm* clone* fork",
	  "fork copies the whole map, so start other programs with posix_spawn.", true },
	/*
	 * Setting either threshold stops glibc from raising the mmap threshold by itself, so the
	 * trim threshold alone makes glibc map and unmap every block of 128 kB or more. The numbers
	 * are spelt out because glibc reads "32M" as 32.
	 */
	{ "mm_struct.mmap_lock", "*mmap_pgoff *munmap* mmap mremap brk",
	  "Reuse buffers. If free() unmaps, 64-bit glibc keeps more memory with both "
	  "MALLOC_MMAP_THRESHOLD_=33554432 and MALLOC_TRIM_THRESHOLD_=268435456; one alone can do "
	  "harm.",
	  true },
	{ "mm_struct.mmap_lock", "page-fault",
	  "Fault the memory in beforehand, and check whether the host is short of it.", true },
	{ "mm_struct.mmap_lock", "*", "Work in a separate process would not share this lock.",
	  true },
	{ WAL_WRITE, "*select* *sleep*",
	  "Its holder sleeps for commit_delay before each flush: lower that, or set it back to 0.",
	  true },
	{ "file.f_pos_lock", "read readv lseek llseek",
	  "Use pread and pwrite, which take no lock, or open the file once for each thread.",
	  false },
	{ "inode.i_rwsem", "*write* fallocate", "Give each writer a file of its own.", false },
	{ "inode.i_rwsem", "open* creat unlink* mkdir* rmdir rename* link* symlink* getdents*",
	  "This one is a directory's: spread the files over more directories, such as one for each "
	  "thread.",
	  false },
};

/* lockdep appends "#2" to a second class of one name, and "/1" to a subclass. */
static bool is_among(const char *globs, const char *name)
{
	if (!globs || !name)
		return false;

	AUTO_FREE char *plain = mem_copy(name, strcspn(name, "#/"));
	AUTO_FREE char *patterns = mem_strdup(globs);

	for (char *rest = *globs ? patterns : NULL; rest;)
		if (text_matches(strsep(&rest, " "), plain))
			return true;
	return false;
}

static bool describes(const struct guide_entry *entry, const char *name, const char *caller)
{
	return is_among(entry->lockdep, name) ||
	       (is_among(entry->names, name) &&
		(!entry->callers || is_among(entry->callers, caller)));
}

const struct guide_entry *guide_find(const char *name, const char *caller, bool user,
				     unsigned kernel)
{
	for (const struct guide_entry *entry = guide; entry->names; entry++)
		if (entry->user == user && kernel >= entry->since && describes(entry, name, caller))
			return entry;
	return NULL;
}

const char *guide_advice(const struct guide_entry *entry, bool of_holders, const char *caller,
			 const char *call)
{
	for (size_t i = 0; i < COUNT_OF(specific); i++)
		if (text_equal(specific[i].names, entry->names) &&
		    of_holders >= specific[i].of_holders &&
		    (is_among(specific[i].seen, call) || is_among(specific[i].seen, caller)))
			return specific[i].advice;
	return entry->advice;
}

bool guide_same_lock(const char *a, const char *b)
{
	for (const struct guide_entry *entry = guide; entry->names; entry++)
		if ((is_among(entry->names, a) && is_among(entry->lockdep, b)) ||
		    (is_among(entry->names, b) && is_among(entry->lockdep, a)))
			return true;
	return text_equal(a, b);
}

bool guide_has_kernel_lock(const char *name)
{
	const size_t length = strlen(name);

	for (const struct guide_entry *entry = guide; entry->names && strchr(name, '_'); entry++)
		for (const char *at = entry->names; !entry->user && (at = strstr(at, name)); at++)
			if ((at == entry->names || strchr(" .", at[-1])) &&
			    (!at[length] || at[length] == ' '))
				return true;
	return false;
}
