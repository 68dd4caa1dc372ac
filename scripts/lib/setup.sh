# shellcheck shell=bash
# Sourced by the scripts: installs what they need, and starts their Python halves.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# The newest PostgreSQL that idgen builds on.
# shellcheck disable=SC2034
newest_major=19

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Reads idgen.control, the one place that holds the version number.
version_in() {
  sed -n "s/^default_version = '\(.*\)'/\1/p"
}

as_root() {
  if [ "$(id -u)" -eq 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "this step needs root or sudo: $*"
  fi
}

is_installed() {
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

# Installs those of the named packages that are missing.
need_packages() {
  local package missing=()
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here, so these are taken as installed: $*" >&2
    return
  fi
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing with apt: ${missing[*]}" >&2
  if [ -z "${apt_is_fresh:-}" ]; then
    as_root apt-get update -qq >&2 || echo "apt-get update failed; trying the old lists" >&2
    apt_is_fresh=1
  fi
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Debian's server package would create and start a cluster. This installs it without one.
need_server_package() {
  local off=/etc/postgresql-common/createcluster.d/zz-idgen.conf
  is_installed "$1" && return
  as_root mkdir -p "${off%/*}"
  echo 'create_main_cluster = false' | as_root tee "$off" >/dev/null
  (
    trap 'as_root rm -f "$off"' EXIT
    need_packages "$1"
  )
}

# The newest major version that apt has installed, or else the distribution's own.
packaged_major() {
  local major
  major=$(find /usr/lib/postgresql -path '*/bin/postgres' 2>/dev/null | cut -d/ -f5 | sort -n | tail -n 1)
  [ "${major:-0}" -ge 14 ] || major=$(/usr/share/postgresql-common/supported-versions | tail -n 1)
  echo "$major"
}

need_toolchain() {
  need_packages make g++ python3
}

# Sets PG_CONFIG, unless the caller has.
need_postgres() {
  local major
  need_toolchain
  if [ -z "${PG_CONFIG:-}" ]; then
    command -v apt-get >/dev/null || die "set PG_CONFIG to the pg_config of PostgreSQL 14 or later"
    need_packages postgresql-common
    major=$(packaged_major)
    need_server_package "postgresql-$major"
    need_packages "postgresql-server-dev-$major"
    PG_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
  fi
  command -v "$PG_CONFIG" >/dev/null || die "PG_CONFIG is '$PG_CONFIG', which is not a program"
  export PG_CONFIG
}

# Root's is outside its home, because its servers run as another user.
cache_folder() {
  if [ "$(id -u)" -eq 0 ]; then
    echo "${IDGEN_CACHE:-/var/cache/idgen}"
  else
    echo "${IDGEN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/idgen}"
  fi
}

# Installs programs from conda-forge into a folder of the cache, once, and prints that folder.
conda_folder() {
  local folder
  folder=$(cache_folder)/$1
  shift
  if [ ! -e "$folder/.complete" ]; then
    command -v micromamba >/dev/null || die "installing $1 from conda-forge needs micromamba"
    echo "Installing from conda-forge into $folder: $*" >&2
    rm -rf "$folder"
    micromamba create -q -y -p "$folder" --override-channels -c conda-forge "$@" >&2 || exit 1
    touch "$folder/.complete"
  fi
  echo "$folder"
}

# Prints the pg_config of a major version: apt's if it is installed, or else conda-forge's.
pg_config_of() {
  local folder platform=linux-64
  if is_installed "postgresql-$1" && is_installed "postgresql-server-dev-$1"; then
    echo "/usr/lib/postgresql/$1/bin/pg_config"
    return
  fi
  [ "$(uname -m)" = x86_64 ] || platform=linux-$(uname -m)
  # These headers need conda-forge's own compiler.
  folder=$(conda_folder "pg$1" "postgresql=$1" "gxx_$platform" "sysroot_$platform=2.17") || exit 1
  echo "$folder/bin/pg_config"
}

# Prints a Python from conda-forge that has these packages. Other versions get another folder.
python_with() {
  local folder name="python $*"
  folder=$(conda_folder "${name//[ =]/-}" python=3.13 "$@") || exit 1
  echo "$folder/bin/python"
}

# Older sanitizers crash under the address randomization of newer kernels. A container may forbid
# turning it off.
no_aslr=(env)
# shellcheck disable=SC2034
if setarch -R true 2>/dev/null; then no_aslr=(setarch -R); fi

# apt's python3-* packages belong to its own interpreter, which may not be the first on PATH.
export PYTHON=/usr/bin/python3
command -v apt-get >/dev/null || PYTHON=python3
export PYTHONPATH=$root/scripts/lib:$root PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
