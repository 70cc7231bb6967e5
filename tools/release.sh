#!/usr/bin/env bash
# Builds a release: an archive for each platform, a .deb for each Linux one, and their checksums.
# Needs Go, tar and dpkg-deb.
#
#   tools/release.sh 1.2.0
#   DIST=/tmp/dist tools/release.sh 1.2.0-rc.1 linux/arm64
set -euo pipefail
umask 022

fail() {
	echo "release: $1" >&2
	exit 1
}

[[ ${1-} =~ ^v?([0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?)$ ]] || fail "usage: $0 VERSION [OS/ARCH...], with a version such as 1.2.0"
version=${BASH_REMATCH[1]}
shift
[ $# -gt 0 ] || set -- {linux,darwin}/{amd64,arm64}
for platform; do
	[[ $platform =~ ^(linux|darwin)/(amd64|arm64)$ ]] || fail "$platform is not one of {linux,darwin}/{amd64,arm64}"
	[[ $platform != linux/* ]] || command -v dpkg-deb >/dev/null || fail "a .deb needs dpkg-deb, from the package dpkg"
done

root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${DIST:=$root/dist}"
dist=$(cd "$DIST" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cd "$root"
GOFLAGS="-trimpath $(go env GOFLAGS)"
export GOFLAGS CGO_ENABLED=0

# binary prints the path of a platform's binary, and builds it the first time.
binary() {
	local path=$stage/bin/$1/midwatch
	[ -e "$path" ] || GOOS=${1%/*} GOARCH=${1#*/} go build -o "$path" \
		-ldflags "-s -w -X $(go list -m)/internal/front/cli.released=v$version" ./cmd/midwatch || exit
	echo "$path"
}

# notices prints the licences of all that is linked into a platform's binary.
notices() {
	GOOS=${1%/*} GOARCH=${1#*/} go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/midwatch |
		sort -u | while read -r module dir; do
		printf '\n== %s\n\n' "$module"
		find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
	done
}

# The files that every platform shares, laid out as under /usr.
native=$(binary "$(go env GOHOSTOS)/$(go env GOHOSTARCH)")
common=$stage/common
mkdir -p "$common"/{bin,share/{doc/midwatch,man/man1,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}}
cp -R README.md docs "$common/share/doc/midwatch"
cp LICENSE "$common/share/doc/midwatch/copyright"
"$native" completion bash >"$common/share/bash-completion/completions/midwatch"
"$native" completion zsh >"$common/share/zsh/vendor-completions/_midwatch"
"$native" completion fish >"$common/share/fish/vendor_completions.d/midwatch.fish"
{
	printf '# midwatch 1 "" "midwatch %s"\n\n## Name\n\nmidwatch - supervise unattended coding agents\n\n## Description\n' "$version"
	"$native" reference | sed 1d
	printf '\n## See also\n\nThe manual, in share/doc/midwatch/docs.\n'
} | go tool go-md2man | gzip -9n >"$common/share/man/man1/midwatch.1.gz"

deb() {
	local tree=$1 arch=$2 package=$stage/deb-$2
	mkdir -p "$package/DEBIAN" "$tree/lib/systemd/user"
	# The unit of `init --systemd`, less what is one user's own.
	HOME=$stage "$native" init --systemd |
		sed -e '1,/^$/d' -e '/^Environment=/d' -e 's|^ExecStart=.*|ExecStart=/usr/bin/midwatch serve|' >"$tree/lib/systemd/user/midwatch.service"
	mv "$tree" "$package/usr"
	cat >"$package/DEBIAN/control" <<-END
		Package: midwatch
		Version: ${version/-/\~}
		Architecture: $arch
		Maintainer: The midwatch authors
		Installed-Size: $(du -sk "$package/usr" | cut -f1)
		Depends: git (>= 1:2.31)
		Section: devel
		Priority: optional
		Description: supervisor for unattended coding agents
		 Runs each task in its own git worktree, recovers it from hangs, crashes
		 and usage limits, and leaves a branch.
	END
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$package" "$dist/midwatch_${version}_$arch.deb" >/dev/null
}

for platform; do
	echo "building $platform" >&2
	name=midwatch_${version}_${platform/\//_}
	built=$(binary "$platform")
	cp -R "$common" "$stage/$name"
	cp "$built" "$stage/$name/bin"
	notices "$platform" >"$stage/$name/share/doc/midwatch/third-party-licences"
	tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$dist/$name.tar.gz" "$name"
	[[ $platform != linux/* ]] || deb "$stage/$name" "${platform#*/}"
done

cd "$dist"
sum=sha256sum
command -v $sum >/dev/null || sum="shasum -a 256"
$sum "midwatch_${version}_"* | tee "midwatch_$version.sha256"
