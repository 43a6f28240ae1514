# The sandbox's first process. It says on descriptor 3 that the mounts stand, and waits for word to
# go on. It evaluates its first argument, runs the rest, and stays while anything is left running.

echo >&3
read -r -u 3 || exit 1
# A mount may have been made over this folder since it was entered.
cd -- "$PWD" || exit 1
unset OLDPWD
exec 4>&2 2>/dev/null
eval "$1" </dev/null >/dev/null
"${@:2}" 2>&4 3>&- 4>&-
code=$?
exec </dev/null >/dev/null 4>&-

# Waits this long for the others to end, and ends with them or with whoever started the sandbox.
stay() {
  kill -0 -- -1 || exit "$code"
  read -r -t "$1" -u 3
  (($? > 128)) || exit "$code"
}

# What is just finishing, such as the far end of `tee >(…)`, is no leftover.
for pause in 0.005 0.02 0.05 0.001; do stay "$pause"; done
echo "$code" >&3
while :; do stay 0.2; done
