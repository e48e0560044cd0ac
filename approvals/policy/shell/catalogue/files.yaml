# The utilities for files, text and the machine.
programs:
  # These print names, sizes or facts, and not what is in a file.
  ls|dir|stat|du|df|basename|dirname|realpath|readlink|seq|expr|tr|yes|cal|tput|clear: {does: read, operands: text}
  whoami|id|groups|uname|arch|uptime|free|nproc|getconf|locale|tty|sw_vers|lscpu|lsof|pgrep|netstat|uuidgen: {does: read, operands: text}
  whoami|nproc|uuidgen: {prints: number}
  seq: {prints: number, with: [{flags: -f -s --format --separator, prints: nothing}]}
  hostname: {does: read, operands: anything, flags: {plain: -f -s -i -I}}
  date: {does: read, operands: date_format, flags: {plain: -u -R -I -j --utc -Iseconds --iso-8601 --rfc-3339, text: -d -r -v --date}}
  ps: {does: read, operands: process_list, flags: {text: -o -p -u -C --sort, secret: -E}}
  tree: {does: read, operands: text, flags: {text: -L -I -P, output: -o, unknown: -R}}
  man: {does: read, operands: text, flags: {plain: -k -f -w}}
  find:
    reader: find
    flags:
      plain: ( ) ! , -not -o -or -a -and -print -print0 -ls -prune -quit -empty -depth -xdev -mount -follow -true -false -readable -writable -executable -daystart
      text: >-
        -name -iname -path -ipath -wholename -regex -iregex -regextype -lname -type -xtype -maxdepth -mindepth -size -perm -user -group
        -mtime -mmin -atime -amin -ctime -cmin -newer -newermt -links -inum -samefile -printf
      output: -fprint -fprint0 -fprintf -fls
      command: -exec -execdir -ok -okdir
      deleted_tree: -delete
  fd|fdfind: {does: read, operands: text, flags: {text: -e -t -d -E --extension --type --exclude, script+anything: -x -X --exec --exec-batch}}

  cat|tac|nl|rev|head|tail|wc|cut|paste|join|comm|cmp|column|fold|fmt|expand|unexpand|od|hexdump|strings|zcat: {does: read, operands: input}
  md5|md5sum|sha1sum|sha256sum|sha512sum|shasum|cksum|nm|objdump|readelf|otool|cloc|tokei: {does: read, operands: input}
  cat: {prints: input, with: [{flags: -n -b -e -E -A -v -t -T -s, prints: nothing}]}
  head|tail: {prints: some_input, flags: {text: -n --lines}, with: [{flags: -c --bytes, prints: nothing}]}
  wc: {flags: {input: --files0-from}}
  cut: {flags: {text: -d -f -c -b}}
  nm|objdump: {flags: {anything: --plugin}}
  cloc: {flags: {plain: --quiet --by-file}}
  less|more|bat: {does: read, operands: no_pager_command+input, flags: {plain: -N -R -S -n -p --plain, text: -r -l --style}}
  file: {does: read, operands: text, flags: {unknown: -C --compile, input: -f -m --files-from}}
  diff: {does: read, operands: tree, flags: {text: -U -x -I --exclude, tree: --from-file --to-file}}
  sort:
    does: read
    operands: input
    prints: some_input
    flags: {text: -k -t -S --key, output: -o --output -T --temporary-directory, anything: --compress-program --files0-from}
  uniq: {does: read, operands: input output, flags: {text: -f -s -w}}
  xxd: {does: read, operands: input output, flags: {plain: -p -r -i -b -u -e, text: -l -s -c -g}}
  base64|shuf|iconv: {does: read, operands: input, flags: {output: -o --output, input: -i --input, text: -w -n -f -t}}
  grep|egrep|fgrep:
    does: read
    operands: text input
    first: -e --regexp -f --file
    prints: some_input
    flags: {text: -e --regexp -A -B -C -m --exclude --exclude-dir, name: --include, input: -f --file}
    with:
      - {flags: -r -R -d --recursive --dereference-recursive --directories, operands: text tree, prints: nothing}
      - {flags: -o -n -c -H -b --only-matching, prints: nothing}
  rg|ag|ack:
    does: read
    operands: text tree
    first: -e --regexp -f --file
    flags:
      text: -e --regexp -A -B -C -m -t -T -r --type --replace --max-count --context
      name: -g --glob --iglob
      input: -f --file
      anything: --pre --hostname-bin --pager --output
    with: [{flags: --files, operands: text, prints: files}]
  jq|gojq: {does: read, operands: jq_filter input, reader: jq, flags: {anything: -f --from-file -L, text: --indent, input: --rawfile --slurpfile}}
  yq: &yq
    does: read
    operands: jq_filter input
    flags: {plain: -r -P -C -M -e -n -y -j -c, text: -o -p -I --output-format}
    with: [{flags: -i --inplace --in-place, operands: jq_filter output}]
  yq e|eval|ea|eval-all: *yq
  awk|gawk|mawk: {does: read, operands: awk_program input, flags: {plain: --posix, text: -F -v}}
  sed|gsed:
    reader: sed
    does: read
    operands: sed_script input
    first: -e --expression
    flags: {plain: -n -E -r -s -u -z --quiet --silent --regexp-extended, sed_script: -e --expression}
    with: [{flags: -i --in-place, operands: sed_script output}]

  # The operands say where these write.
  touch|mkdir|tee|rmdir: {does: read, operands: output}
  mkdir: {flags: {mode: -m --mode}}
  touch: {flags: {text: -d -t -r}}
  mktemp: {does: read, operands: output, prints: temporary, flags: {plain: -d -q -u --directory, text: -t --suffix, output: -p}}
  truncate: {does: destroy, operands: output, flags: {text: -s --size}}
  chmod: {does: local, operands: mode source, flags: {plain: -v -f}}
  chown|chgrp: {does: unknown, operands: text output}
  cp|mv|ln|install:
    does: read
    flags: {plain: -f -i -n -v -p -P -r -R -a -u -s --force --recursive --no-clobber --verbose --symbolic, output+anything: -t --target-directory}
  cp|install: {operands: tree target}
  mv: {operands: tree+deleted target}
  # Through a link, a later command could write to what it points at.
  ln: {operands: tree+source target}
  rm|unlink|trash:
    does: read
    operands: deleted
    flags: {plain: -f -i -I -v -d --force --verbose}
    with: [{flags: -r -R --recursive, operands: deleted_tree}]
  shred|wipefs|mkfs|mkfs.ext4|fdisk|parted|diskutil: destroy
  dd: {reader: dd, does: read, long_flags: true, flags: {plain: -status, text: -bs -count -skip -seek -conv, input: -if, output: -of}}
  patch: {does: unknown, says: changes whichever files a patch names}
  gzip|gunzip|bzip2|bunzip2|xz|unxz|zstd:
    does: read
    operands: output
    flags: {plain: -d -k -f -v -q -1 -9}
    with: [{flags: -c -l -t --stdout, operands: input}]
  tar:
    reader: tar
    does: unknown
    operands: tree
    flags: {plain: -z -j -J -v -p --gzip, text: --exclude --strip-components, local_file+source: -f --file, source: -C --directory}
    with:
      - {flags: -x --extract, does: unknown, says: writes whichever files an archive names}
      - {flags: -c --create, does: local}
      - {flags: -t --list, does: read}
  zip: {does: read, operands: output tree, flags: {plain: -r -q -j -9}}
  unzip:
    does: unknown
    says: writes whichever files an archive names
    operands: input text
    flags: {plain: -q -o, output: -d}
    with: [{flags: -l -p -t, does: read}]

  kill|pkill|killall: {does: destroy, says: ends processes}
  reboot|shutdown|halt|poweroff: {does: destroy, says: stops the machine}
  crontab: {does: destroy, says: changes what the machine runs by itself, flags: {plain: -e, destroy: -r}, with: [{flags: -l, does: read}]}
  systemctl status|is-active|is-enabled|list-units: read
  systemctl start|stop|restart|reload|enable|disable|mask: {does: destroy, says: changes the machine's services}
  apt|apt-get|dnf|yum|apk|brew|snap install|add|remove|uninstall|purge|upgrade|update: {does: destroy, says: changes the machine's programs}
  apt|apt-cache|brew list|show|info|search|policy: read
  security|secret-tool|pass|op|bw|gpg|ssh-add|ssh-keygen|sops: {does: secret, says: handles credentials}
  mail|mailx|sendmail|mutt: publish
