# shellcheck shell=sh disable=SC2012,SC2015,SC2016,SC2034,SC2046,SC2086,SC2154,SC2215,SC2218,SC2317,SC3045
## The scripts that `lockscope recipe` prints, in steps. A step runs from its "## step:" line to the
## next, and lines that start with "##" are not printed. Each goal in recipe.c names its first step.
##
## recipe.c expands the parameters that start with an underscore, and drops a line that this empties:
##   ${_NAME}       another step, or else a value from set_values()
##   ${_NAME+TEXT}  TEXT if that value is set; with "-", if it is not. ${_since_5_12} is set from
##                  that Linux on, and stands for the perf that came with it too.
##
## The scripts run as root on production hosts, under dash, bash or BusyBox. Each registers the
## undoing of a change with at_exit before it makes the change.

## The goals.
## step: kernel
${_privileges}
${_begin}
${_command+${_launcher}}
${_command+${_find_program}}
${_prepare_frames}
${_record_kernel}
${_pack_perf}
## step: why
## Frame pointers lose a lock's caller in most programs, so a command's futex calls get a short copy
## of the stack. A host's get none: that would copy the secrets of every process. A task's own
## sched_switch shows only when it leaves the CPU, and --switch-events when it returns.
${_command+${_why_command}}${_command-${_why_host}}
${_pack_perf}
## step: why_host
# It misses the futex calls of 32-bit programs on a 64-bit kernel: name the command.
${_privileges}
${_begin}
${_prepare_frames}
buffer=32768 ${_fit_buffer}
${_old_perf}
record perf record ${_kernel_options} -d -m ${buffer}K ${_common_options} \
 ${_events} -- sleep 5
## step: why_command
${_begin_program}
${_prepare_copies}
buffer=65536 ${_fit_buffer}
${_old_perf}
record perf record -g -N -d -m ${buffer}K --buildid-all --switch-events ${_common_options} \
  -e "$enter/call-graph=$(unwinding stack-size=2048)/" ${_futex_rest}${_events} -- ${_workload}
## step: user
## -d shows which memory is shared. Most C libraries lack frame pointers.
# Holds and lock order need root and probes, which slow down every lock and unlock.
# For the waits alone, run it with PROBES=no in the environment.
${_begin_program}
## BusyBox's grep does not look past a NUL.
file='' why='it has no pthread functions that can be probed'
has() { tr '\0' '\n' < "$program" | LC_ALL=C grep -qE "$1"; } 2>/dev/null
if [ -n "$calls" ]; then why='the probes do not suit a 32-bit program'
elif has RUST_BACKTRACE; then why='Rust does not lock with pthread functions'
elif has 'Go buildinf:'; then why='Go does not lock with pthread functions'
elif has libjli.so; then why='Java does not lock with pthread functions'
elif has 'ld-musl|__thread_list_lock'; then why='probes do not suit musl'
else
  for f in $(ldd "$program" 2>/dev/null | grep -Eo '/[^ ]*/(libc|libpthread)[.-][^ ]*') "$program"; do
    perf probe -x "$f" -D pthread_mutex_trylock >/dev/null 2>&1 && file=$f && break
  done
fi
if [ "${PROBES-}" = no ]; then :
elif [ -z "$file" ]; then echo "Recording only the waits of $program: $why." >&2
else
${_find_tracefs}
${_probe}
## A return probe replaces the return address, so a thread that is cancelled under one skips its
## destructors and may leave a mutex locked. The condition waits are cancellation points, so they
## get none; the futex events show when they return.
##
## A function can have several versions. At a return the caller is on top, so it needs no DWARF.
probes=$tracing/uprobe_events
functions=$(tr '\0' '\n' < "$file" | LC_ALL=C grep -aF pthread_)
for f in mutex_lock mutex_trylock mutex_timedlock mutex_clocklock mutex_unlock \
  rwlock_rdlock rwlock_tryrdlock rwlock_timedrdlock rwlock_clockrdlock rwlock_unlock \
  rwlock_wrlock rwlock_trywrlock rwlock_timedwrlock rwlock_clockwrlock \
  spin_lock spin_trylock spin_unlock cond_wait cond_timedwait cond_clockwait; do
  f=pthread_$f lock=$first terms='' returns=yes count=0
  echo "$functions" | grep -q "$f\$" || continue
  case $f in
  *_unlock) terms=/call-graph=no/ returns='' ;;
  *_cond_*) lock=$second returns='' ;;
  esac
  places=$(perf probe -x "$file" -D "$f%return" | cut -d ' ' -f 2 | sort -u)
  [ -n "$places" ] || die "perf cannot find $f in $file."
  for place in $places; do
    number=_$count count=$((count + 1))
## x86 cannot probe an instruction with a lock prefix, and says nothing. glibc's pthread_spin_lock
## can begin with `lock decl (%rdi)`, after which the argument and the stack are still as they came.
    [ "$(od -An -tx1 -N3 -j $((${place##*:})) "$file")" != ' f0 ff 0f' ] || place=${place%:*}:$(printf %#x $((${place##*:} + 3)))
    probe p $f${number%_0} "$place lock=$lock" $terms
    [ -z "$returns" ] || probe r ${f}__return${number%_0} "$place ret=\$retval:s32" /call-graph=fp/
  done
done
fi
${_prepare_copies}
buffer=16384 ${_fit_buffer}
${_old_perf}
record perf record -m ${buffer}K -d --call-graph $(unwinding 4096)${_since_4_5+ --buildid-all} ${_common_options} \
  ${events:+-e $events} -e "$enter" ${_futex_rest} -- ${_workload}
${_pack_perf}
## step: ci
## A gate needs only each lock's callers, so 512 bytes of stack do, and they compress twentyfold.
# Run it as root, where the builds' folders are; the command runs in each. It saves the
#   runs as locks/BUILD.N.locks, prints the verdict, and exits as the gate does.
# It takes these from the environment:
#   BUILDS   the folders ('before after'). Two are compared
#   RUNS     of each build (5)
#   LOCKS    'program' (the default) or 'kernel', which needs Linux 5.19
#   WORK     the text after which the command prints how much work it did
#   FAIL_ON  the rule for the comparison ('wait_total>+20%')
#   BUDGET   a budget file, to judge the last build by instead
#   LABEL    for the summaries of a single build, such as its commit (its folder)
#   FORMAT   of the verdict ('markdown')
# locks/BUILD.tar.gz keeps the last run with its symbols. Do not publish that: it holds
#   copies of the program's stacks, and so its environment.
${_begin}
${_launcher}
max_kb=1048576 ${_limit}
buffer=65536 ${_fit_buffer}
${_pack}
${_programs}
${_mapped}
## A gate must not judge a recording with losses, so perf gets a CPU before the workload does.
: "${BUILDS:=before after}" "${RUNS:=5}" "${LOCKS:=program}" "${WORK=}" "${FAIL_ON:=wait_total>+20%}"
[ "$RUNS" -ge 1 ] || die 'RUNS must be 1 or more.'
[ $LOCKS = program ] || [ $LOCKS = kernel ] || die "LOCKS must be 'program' or 'kernel'."
[ -n "${BUDGET-}" ] || [ $(echo $BUILDS | wc -w) -le 2 ] || die 'BUILDS must be one folder or two.'
top=$PWD out=$PWD/locks priority=''
! chrt -f 1 true 2>/dev/null || priority='-r 1'
mkdir locks || die 'Move the folder locks away: runs of other builds must not be compared.'
hand_over_all() { rm -f "$out"/perf.data* "$out/status" "$out/output"; hand_over -R "$out"; }
at_exit hand_over_all
name_of() { echo "$1" | sed 's/^\.$/run/; s/[^[:alnum:]_]/_/g'; }
cd "$out"
cat /proc/kallsyms > perf.data.kallsyms
launch="cd \"\$0\" && $launch; echo \$? > \"\$OLDPWD/status\""
for run in $(seq "$RUNS"); do for build in $BUILDS; do # alternating, so that drift hits all alike
  name=$(name_of $build)
  program=$(cd "$top/$build" && readlink -f "$(command -v "$1")") || die "$build has no program $1."
  rm -f perf.data status
if [ "$LOCKS" = kernel ]; then
stacks=-g
${_ci_record} \
 ${_events} -- sh -c "$launch" "$top/$build" "$@" > output
else
${_futex_events}
stacks="-d --call-graph $(unwinding 512)"
${_ci_record} \
  -e "$enter" ${_futex_rest} -- sh -c "$launch" "$top/$build" "$@" > output
fi
  cat output >&2
  [ -s perf.data ] || die 'perf recorded nothing.'
  [ "$(cat status)" = 0 ] || die "The workload failed in $build."
  [ $(wc -c < perf.data) -lt $((limit * 1024)) ] || die "The recording passed $limit kB: shorten the workload."
  work=''
  if [ -n "$WORK" ]; then
    work=$(grep -F -e "$WORK" output | tail -n 1)
    work=$(echo "${work#*"$WORK"}" | grep -Eo '[0-9]+(\.[0-9]+)?' | head -n 1)
    [ -n "$work" ] || die "The workload printed no number after '$WORK'."
  fi
  # The summary gets its names now, while this build's files are at hand.
  lockscope save perf.data --label "${LABEL:-$name}" ${work:+--work $work} --output $name.$run.locks
  [ $run != $RUNS ] || on_stacks | programs | pack $name.tar.gz perf.data perf.data.kallsyms
done; done
set -- $BUILDS
if [ -n "${BUDGET-}" ]; then
  cd "$top" && lockscope check --budget "$BUDGET" "$out/$name".*.locks --format "${FORMAT:-markdown}"
elif [ $# = 2 ]; then
  lockscope diff "$(name_of $1)".*.locks --vs "$name".*.locks --fail-on "$FAIL_ON" --format "${FORMAT:-markdown}"
fi
## step: ci_record
${_old_perf}
record perf record -N -z $priority -m ${buffer}K --buildid-all $stacks ${_output_options}
## step: probes
## Each sleeping waiter takes one of a return probe's slots, by default two for each CPU.
# Run it as root. The probes slow down every call, and miss those that were inlined.
${_begin}
${_find_tracefs}
${_probe}
probes=$tracing/kprobe_events
case $(uname -m) in i?86) first=%ax ;; esac # the kernel passes it in a register
probe p ${_lock} "${_lock} lock=$first"
probe r${_since_4_12+4096} ${_lock}__return ${_lock} /call-graph=no/
probe p ${_unlock} "${_unlock} lock=$first" /call-graph=no/
${_prepare_frames}
${_record_kernel}
${_pack_perf}
## step: tracefs
# Run it as root. It traces into a buffer of its own, and removes that again.
${_begin}
${_find_tracefs}
max_kb=1048576 ${_limit}
buffer=16384 ${_fit_buffer}
make_way trace.txt
t=$tracing/instances/$own
at_exit "[ ! -d $t ] || rmdir $t"
mkdir $t
echo 0 > $t/tracing_on
echo $buffer > $t/buffer_size_kb
for option in sym-offset sym-addr${_all_stacks+ stacktrace}${_since_4_13+ record-tgid}${_since_5_12+ nohash-ptr}; do
  echo $option > $t/trace_options
done
${_set_events}
${_triggers}
${_pack}
echo 1 > $t/tracing_on; record sleep 10; echo 0 > $t/tracing_on
head -c $((limit * 1024)) $t/trace > trace.txt
[ $(wc -c < trace.txt) -lt $((limit * 1024)) ] || echo "Cut at $limit kB." >&2
cat /proc/kallsyms > trace.txt.kallsyms
pack trace.txt.tar.gz trace.txt trace.txt.kallsyms < /dev/null
## step: lock_stat
# Run it as root. The sums include what the kernel has counted before. If nobody else
#   needs that, clear it first: echo 0 > /proc/lock_stat
${_begin}
max_kb=1048576 ${_limit}
make_way lock_stat.txt
was=$(cat /proc/sys/kernel/lock_stat) || die 'This kernel lacks CONFIG_LOCK_STAT.'
at_exit "echo $was > /proc/sys/kernel/lock_stat"
echo 1 > /proc/sys/kernel/lock_stat
record sleep 10
record cat /proc/lock_stat > lock_stat.txt
hand_over lock_stat.txt
## step: hang
${_pid+${_hang_process}}${_pid-${_hang_host}}
## step: hang_host
# Run it as root. A recording sees only the waits that begin while it runs, so this also
#   saves the kernel's log, and the stacks of all tasks before and after.
${_begin_hang}
## Neither ps nor /proc/PID/cmdline: they take the mmap_lock, which may be the one that hangs. All
## tasks, since a holder may sleep interruptibly, as on FUSE, a pipe or userfaultfd.
stacks() {
  echo "Tasks at $(cut -d ' ' -f 1 /proc/uptime)"
  for task in /proc/[0-9]*/task/[0-9]*; do echo "$task/status" "$task/stack"; done |
    timeout -s KILL 60 xargs grep -hsE '^(Name|State|Tgid|Pid|voluntary_ctxt_switches):|^\[<' || :
}
stacks >> stacks.txt
cat /proc/kallsyms > perf.data.kallsyms
# perf itself may get stuck on the lock that hangs.
## Without --synth, perf reads the maps of every task, which may wait for the lock that hangs.
${_old_perf}
record timeout -s KILL 60 perf record ${_kernel_options}${_since_5_16+ --synth=task,cgroup} ${_common_options} \
 ${_events} -- ${_workload}
stacks >> stacks.txt
pack hang.tar.gz stacks.txt dmesg.txt $([ ! -s perf.data ] || echo perf.data perf.data.kallsyms) < /dev/null
hand_over .
[ -s perf.data ] || die 'perf recorded nothing; the archive has only the stacks.'
## step: hang_process
# Run it as root. It lists the process's threads twice, with the system call that each
#   is in and 32 bytes at each awaited futex. It neither stops nor signals the process.
${_begin_hang}
pid=${_pid}
## The first argument of futex() is the word, and that of futex_waitv(), call 449, is not. glibc
## keeps a mutex's owner in its third word. The process's name may hold any byte but a newline.
process=/proc/$pid
[ -d $process/task ] || die "There is no process $pid."
cat $process/stack > /dev/null || die 'This needs root.'
# Reading its maps and its memory takes its mmap_lock, which may be the one that hangs.
peek() { timeout -s KILL 2 "$@" 2>/dev/null; }
peek cat $process/maps > maps.txt || : > maps.txt
peek nm -nSC $process/exe | grep -E '^[0-9a-f]+ [0-9a-f]+ [bBdDuvV] ' > variables.txt || :
program=$(readlink $process/exe) || :
base=0x0$(grep -F -m 1 " $program" maps.txt | cut -d - -f 1)
[ "$(peek od -An -tu2 -j16 -N2 $process/exe | xargs)" = 3 ] || base=0 # not position-independent
futex() { # ADDRESS: prints the words there, and the program's variable that they are in
  printf 'Futex:\t%s %s\n' $1 \
    "$(peek dd if=$process/mem bs=4 skip=$(($1 / 4)) count=8 | od -An -v -tu4 | xargs)"
  [ $(($1)) -ge $((base)) ] || return 0
  awk -v at=$(printf %016x $(($1 - base))) 'substr(at, 17 - length($1)) "" >= $1 "" { last = $0 }
    END { print last }' variables.txt | {
    read -r start size _ name
    offset=$(($1 - base - 0x0$start))
    [ $offset -ge $((0x0$size)) ] || printf 'Word:\t%s+0x%x in %s\n' "$name" $offset "${program##*/}"
  }
}
stacks() {
  echo "Tasks at $(cut -d ' ' -f 1 /proc/uptime)"
  for task in "$process"/task/[0-9]*; do
    grep -hsE '^(Name|State|Tgid|Pid|NSpid|voluntary_ctxt_switches):' $task/status || continue
    call=$(peek cat $task/syscall) || :
    stack=$(peek cat $task/stack) || :
    printf 'Syscall:\t%s\n' "$call"
    set -- $call
    case $stack in *futex*) [ $# -lt 9 ] || [ $1 = 449 ] || [ ! -s maps.txt ] || futex $2 ;; esac
    echo "$stack"
  done
}
stacks >> stacks.txt
record sleep 2
stacks >> stacks.txt
pack hang.tar.gz stacks.txt dmesg.txt maps.txt < /dev/null
hand_over .
##
## The steps that goals share.
##
## step: privileges
# Run it as root, or with all of these:
#   - ${_since_5_8+CAP_PERFMON}${_since_5_8-CAP_SYS_ADMIN (CAP_PERFMON came in Linux 5.8)} or kernel.perf_event_paranoid=-1, and read access to all of
#     /sys/kernel/tracing (mount -o remount,gid=GROUP,mode=750 /sys/kernel/tracing)
#   - kernel.perf_event_paranoid at 2 or less; Debian and Ubuntu set it higher
#   - CAP_SYSLOG, and kernel.kptr_restrict at 1 or less, for the addresses in kallsyms
${_large_buffer+#   - CAP_IPC_LOCK, for the buffer of -m}
# The archive that it makes includes the programs that were recorded.
## step: begin_program
# The recording will hold copies of the program's stacks, and so its environment and
#   any secret on them. Pass on what `lockscope save` makes of it instead.
${_privileges}
${_begin}
${_launcher}
${_find_program}
${_futex_events}
## step: old_perf
${_since_4_1+# If your perf refuses -k or an option with two dashes, leave it out.}
## step: output_options
## Without -o, perf writes to standard output if that is a pipe, as under ssh or in CI.
-o perf.data${_max_size+ --max-size=${limit}K}${_since_4_1+ -k mono}
## step: common_options
${_output_options}${_cgroups+ --all-cgroups}
## step: kernel_options
## -N keeps perf from copying every program that ran into ~/.debug.
${_all_tasks+-a }-g -N${_busy+ -m ${buffer}K}${_since_5_12+ --buildid-mmap}
## step: futex_rest
## Follows the event $enter.
${calls:+--filter "$calls"} \
  -e "$leave/call-graph=no/" ${calls:+--filter "$calls"}
## step: workload
${_command+sh -c "$launch; exit" sh "$@"}${_command-sleep ${_busy+1}${_busy-10}}
## step: record_kernel
${_busy+buffer=65536 ${_fit_buffer}}
${_old_perf}
record perf record ${_kernel_options} ${_common_options} \
 ${_lock+ -e $events}${_events} -- ${_workload}
## step: pack_perf
[ -s perf.data ] || die 'perf recorded nothing.'
cat /proc/kallsyms > perf.data.kallsyms
on_stacks | programs | pack perf.data.tar.gz perf.data perf.data.kallsyms
## step: begin
## A script is one function, so the shell has read all of it before any of it runs, and an
## interactive shell can run it in a subshell. A signal's trap calls finish itself, since a second
## signal could cut an EXIT trap short.
lockscope_record() {
set -e
undo='' events='' overran='' old_umask=$(umask)
umask 077
die() { echo "$*" >&2; exit 1; }
at_exit() { undo="$1 || echo 'Could not undo a change:' '$1' >&2; $undo"; }
finish() { trap '' HUP INT QUIT PIPE TERM; trap - EXIT; set +e; eval "$undo"; exit "$1"; }
trap 'finish $?' EXIT
for signal in HUP INT QUIT PIPE TERM; do trap 'finish 1' $signal; done
## step: limit
# the size limit
## perf's --max-size is the orderly limit, but perf passes it for as long as a command's events come
## faster than the disk takes them. ulimit counts blocks of 512 or 1,024 bytes, by the shell.
limit=$(($(stat -f -c '%a * %S / 8192' .))) # in kB: an eighth of the free space
[ $limit -lt $max_kb ] || limit=$max_kb
[ $limit -ge 1024 ] || die "Too little space is free in $PWD."
make_way() { # keeps the last recording as NAME.old
  for ending in '' .kallsyms .tar.gz; do
    [ ! -s $1$ending ] || mv -f $1$ending $1.old$ending
    rm -f $1$ending
  done
}
record() { # Ctrl-C ends only the recording
  trap : INT
  (ulimit -Sf $((limit * 4)) || :; exec "$@") || [ $? != 153 ] || overran=yes # SIGXFSZ
}
hand_over() { [ -z "${SUDO_UID-}" ] || chown -h "$SUDO_UID:${SUDO_GID-}" "$@"; }
## step: fit_buffer
# in kB, for each CPU; for all, at most half the size limit
## perf drains its buffers after --max-size is reached, which must not hit the ulimit.
while [ $((buffer * $(nproc --all))) -gt $((limit / 2)) ]; do buffer=$((buffer / 2)); done
## step: pack
## tar also fails if a perf map grows while it is read, and the archive is then still whole.
## Without --foreground, GNU timeout would keep Ctrl-C from tar. BusyBox's lacks and needs no such flag.
part=$PWD/lockscope-$$.part nice=$(command -v nice || :)
at_exit 'rm -f "$part"'
max_seconds=180 # the time limit of each step of packing
timeout='timeout --foreground'
$timeout 9 true 2>/dev/null || timeout=timeout
pack() { # ARCHIVE FILE...; the names of more files come on standard input
  archive=$1
  shift
  needed=$*
  while read -r path; do set -- "$@" "$path"; done
  said=$(ulimit -Sf $((limit * 4)) || :; GZIP=-1 exec $timeout $max_seconds $nice tar -czf "$part" "$@" 2>&1) ||
    case $? in 124 | 143) said="it took over $max_seconds s"; false ;; *) gzip -t "$part" 2>/dev/null ;; esac ||
    die "Could not make $archive: ${said##*tar: }. Copy these from $PWD instead: $needed"
  mv -f "$part" $archive
  hand_over $archive
}
## step: programs
## Any user can put a path into a recording, so only ELF files and perf maps are taken.
programs() { # of the paths on standard input, those that name code and fit into the size limit
  room=$((limit * 1024))
  take() {
    [ -f "$1" ] && [ ! -h "$1" ] && size=$(wc -c < "$1") || return 0
    [ $size -le $room ] || { echo "No room in the archive for $1." >&2; return 0; }
    room=$((room - size))
    printf '%s\n' "$1"
  }
  LC_ALL=C grep -a '^/[^\\[:cntrl:]]*$' | while read -r path; do
    case $path in
    /tmp/perf-*.map) [ "${path%/*}" != /tmp ] || take "$path" ;;
    *) [ -f "$path" ] && [ "$(head -c 4 "$path" | tr -dc ELF)" = ELF ] || continue
      take "$path"
      id=$($timeout 9 perf buildid-list -i "$path" 2>/dev/null | cut -d ' ' -f 1 | sed 's|^..|&/|')
      take "$(readlink -f "/usr/lib/debug/.build-id/$id.debug")" ;;
    esac
  done
}
## step: prepare_frames
## For stacks by frame pointers.
max_kb=1048576 ${_limit}
${_pack}
${_programs}
on_stacks() { # the files in the recorded stacks, the most frequent first
  DEBUGINFOD_URLS='' timeout 30 $nice perf script -i perf.data -F ip,dso 2>/dev/null |
    awk 'sub(/^[^(]*\(/, "") && sub(/\)$/, "") { n[$0]++ } END { for (f in n) print n[f], f }' |
    sort -rn | cut -d ' ' -f 2-
}
make_way perf.data
## step: prepare_copies
max_kb=1048576 ${_limit}
${_pack}
${_programs}
${_mapped}
make_way perf.data
## step: mapped
## With copied stacks `perf script` would unwind each, which takes far longer than the recording.
started=$PWD/lockscope-$$.started
at_exit 'rm -f "$started"'
: > "$started"
on_stacks() { # the files that the program mapped, and the perf maps that were written meanwhile
  $timeout $max_seconds perf buildid-list -i perf.data 2>/dev/null | cut -c 42-
  find /tmp -maxdepth 1 -name 'perf-*.map' -newer "$started"
}
## step: launcher
set --${_command}
## perf sends TERM to its command when it reaches the size limit.
# The program gets your umask and file size limit, and runs on if the recording is full.
launch="umask $old_umask; ulimit -Sf $(sh -c 'ulimit -Sf'); trap : INT TERM; \"\$@\""
## step: find_program
program=$(command -v "$1") || die "There is no program $1."
## step: futex_events
## The bytes of an ELF header are its magic, its class at 4 and its machine at 18.
enter='syscalls:sys_enter_futex*' leave='syscalls:sys_exit_futex*' calls=''
case $(uname -m):$(od -An -v -tu1 -N19 "$program" 2>/dev/null | xargs) in
x86_64:'127 69 76 70 1 '*' 3') # those events skip 32-bit tasks
  enter=raw_syscalls:sys_enter leave=raw_syscalls:sys_exit calls='id == 240 || id == 422' ;;
*64*:'127 69 76 70 1 '* | s390x:'127 69 76 70 1 '*)
  die "This kernel's futex events skip 32-bit programs such as $program." ;;
esac
## lockscope does not unwind copies of 32-bit stacks.
unwinding() { [ -n "$calls" ] && echo fp || echo "dwarf,$1"; }
## step: find_tracefs
## Neither another run nor another tracer has the name in $own.
tracing=/sys/kernel/tracing
[ -e $tracing/trace ] || tracing=/sys/kernel/debug/tracing
[ -w $tracing/trace ] || die 'This needs root, and: mount -t tracefs nodev /sys/kernel/tracing'
own=lockscope_$(cut -c 1-8 /proc/sys/kernel/random/uuid)
## step: probe
## `perf probe` refuses a name that any group has, and cannot size a return probe. So the probes go
## straight to the file in $probes, which must only be appended to: truncating it removes everyone's.
case $(uname -m) in # where a function's first two arguments are
x86_64) first=%di second=%si ;;
i?86) first='+4(%sp)' second='+8(%sp)' ;;
aarch64) first=%x0 second=%x1 ;;
arm*) first=%r0 second=%r1 ;;
s390x) first=%r2 second=%r3 ;;
ppc*) first=%gpr3 second=%gpr4 ;;
riscv*) first=%a0 second=%a1 ;;
*) die "No probes are known for $(uname -m)." ;;
esac
remove_probe() { ! grep -q ":$1 " $probes || echo "-:$1" >> $probes; }
probe() { # KIND NAME 'PLACE FIELDS' [PERF-TERMS]
  at_exit "remove_probe $own/$2"
  echo "$1:$own/$2 $3" >> $probes || die "The kernel refused the probe $2."
  events=$events${events:+,}$own:$2${4-}
}
## step: begin_hang
${_begin}
folder=$(mktemp -d /dev/shm/hang.XXXXXX) # in memory, since a file system may be what hangs
cd "$folder"
echo "The file to copy will be $PWD/hang.tar.gz"
cat /proc/version > stacks.txt
dmesg > dmesg.txt 2>/dev/null || :
max_kb=262144 ${_limit}
${_pack}
## step: end
[ -z "$overran" ] || die 'The recorder passed the size limit and was killed, so its file is incomplete.'
finish 0
}
case $- in *i*) (lockscope_record) ;; *) lockscope_record ;; esac
