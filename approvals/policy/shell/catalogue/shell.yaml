# The shell's builtins, and programs that start other programs.
programs:
  cd|pushd|popd: {reader: cd}
  break|continue: {reader: jump}
  echo: {reader: echo}
  eval: {reader: eval}
  read|unset|printf: {reader: set}
  read: {flags: {plain: -r -s, text: -d -n -N -p -t -u}}
  unset: {flags: {plain: -v -f}}
  "true|false|:|exit|return|shift|sleep|wait|jobs|dirs|type|which|whereis|test|[": {does: read, operands: text}
  which: {prints: elsewhere}
  pwd: {does: read, prints: directory}
  set:
    does: read
    operands: needed+text
    flags: {plain: -e -u -x -v -E, shell_option: -o}
    with: [{flags: -e -u -x -v -o, operands: text}]
  source|.: {does: local, operands: needed+activation}
  trap: {does: unknown, says: runs a command later, operands: script text}
  alias: {does: unknown, says: can put a command in the place of any program}
  history|fc: secret
  printenv: {does: read, operands: needed+variable}

  sh|bash|zsh|dash|ash|ksh|mksh|csh|tcsh|fish: {reader: shell}
  xargs:
    reader: xargs
    operands: command
    flags: {plain: -0 -r -t -x --null --no-run-if-empty --verbose, text: -I -n -P -L -s -d --max-args --max-procs --delimiter, anything: -a --arg-file}

  env:
    reader: env
    does: read
    operands: command
    flags: {plain: -i -0 --ignore-environment, text: -u --unset, folder: -C --chdir}
  command:
    does: read
    operands: command
    flags: {plain: -p}
    with: [{flags: -v -V, operands: text}]
  builtin|nohup|busybox|unbuffer|chronic: {does: read, operands: command}
  exec: {does: read, operands: command, flags: {plain: -c -l, anything: -a}}
  time: {does: read, operands: command, flags: {plain: -p -v -l -a, text: -f --format, output: -o --output}}
  timeout|gtimeout: {does: read, operands: text command, flags: {plain: -v --foreground --preserve-status, text: -s -k --signal --kill-after}}
  nice|ionice: {does: read, operands: command, flags: {text: -n -c --adjustment}}
  stdbuf: {does: read, operands: command, flags: {text: -i -o -e --input --output --error}}
  setsid|caffeinate: {does: read, operands: command, flags: {plain: -f -w -i -d -s}}
  taskset: {does: read, operands: text command, flags: {plain: -c}}
  flock: {does: read, operands: output command, flags: {plain: -n -s -x, text: -w, script: -c --command}}
  watch: {does: read, operands: line, flags: {plain: -d -t -g -e, text: -n --interval}}
  hyperfine: {does: read, operands: script, flags: {plain: -N -i --show-output, text: -w -r --warmup --runs, script: -p -s -c --prepare --setup --cleanup}}
  strace|ltrace|valgrind|parallel|script|xvfb-run|nsenter|unshare|systemd-run: {does: unknown, operands: command}
  chroot: {does: unknown, operands: text remote_command}
  direnv exec: {does: unknown, operands: text command}
  mise|asdf exec|x: {does: unknown, operands: command}

  claude|codex|gemini|copilot|opencode|aider|cursor-agent: {does: unknown, says: starts another agent}

  sudo|doas|pkexec:
    does: unknown
    says: runs a command as another user
    operands: command
    flags: {plain: -E -H -n -S -k -b -A, text: -u -g -p -h --user --group, folder: -D --chdir}
  sudo: {reader: sudo, flags: {plain: -i -s --login --shell}}
  su|runuser: {reader: su, does: unknown, says: runs a command as another user, flags: {script: -c --command}}
  ssh:
    reader: ssh
    does: publish
    says: runs commands on another machine
    operands: text remote_line
    flags: {plain: -4 -6 -A -C -f -N -n -q -t -T -v -X -Y, text: -p -l -i -J -L -R -D, anything: -o -F}
  sshpass: {does: unknown, operands: command, flags: {text: -p, input: -f}}
