# shellcheck shell=bash
# What the two install scripts share.

fail() {
  echo "error: $*" >&2
  exit 1
}

case $(uname -sm) in
  "Linux x86_64") platform=linux-amd64 ;;
  "Linux aarch64") platform=linux-arm64 ;;
  "Darwin x86_64") platform=darwin-amd64 ;;
  "Darwin arm64") platform=darwin-arm64 ;;
  *) fail "rightsizer runs on Linux and macOS, on amd64 and arm64; this is $(uname -sm)" ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# download URL FILE: returns 1 if the server has no such file, and ends the script on any other failure.
download() {
  local status
  status=$(curl --silent --show-error --location --proto =https --retry 3 --max-time 300 \
    --write-out '%{http_code}' --output "$2" "$1") || fail "cannot download $1"
  case $status in
    200) ;;
    404) return 1 ;;
    *) fail "cannot download $1: status $status" ;;
  esac
}

# install_archive URL SHA256 MEMBER DIRECTORY: installs one program from a .tar.gz that has this checksum.
install_archive() {
  local actual
  download "$1" "$work/archive" || fail "$1 does not exist"
  actual=$(if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$work/archive")
  [ "${actual%% *}" = "$2" ] || fail "$1 has the SHA-256 ${actual%% *}, not '$2'; nothing of it was installed"
  tar -xzf "$work/archive" -C "$work" "$3"
  install -m 755 "$work/$3" "$4/"
  echo "Installed ${3##*/} for $platform from $1"
}
