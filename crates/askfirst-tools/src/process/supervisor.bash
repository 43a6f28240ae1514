# Runs "$@". When that ends, or descriptor 3 closes, kills all that it started.
# On Linux this process adopts orphans, so even a daemon that left its session becomes its child.

finish() {
  trap '' USR1
  kill -KILL -- "-$job" "-$watcher"
  SECONDS=0
  while ((SECONDS < 5)); do
    children=()
    read -r -a children <"/proc/$$/task/$$/children"
    # This fails when none is left, or none that this user may signal.
    kill -KILL "${children[@]}" || break
  done
  exit "$1"
}

# Job control gives each job a process group, and leaves its input and signals as they are.
exec 4>&2 2>/dev/null
set -m
"$@" 2>&4 3<&- 4>&- &
job=$!
trap 'finish 137' USR1
{ read -r -u 3; kill -USR1 $$; } </dev/null >/dev/null 4>&- &
watcher=$!
set +m
exec </dev/null
wait "$job"
finish $?
