#!/bin/sh
# Builds dist/: a static Linux archive, a .deb, and their checksums.
# Needs Go, a C compiler with a static libc, GNU tar and dpkg-deb. For another
# architecture set GOARCH and CC. VERSION overrides the version from Git.
set -eu
cd "$(dirname "$0")/.."
umask 022

version=${VERSION:-$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo "0.0.0+g$(git rev-parse --short HEAD)")}
version=${version#v}
arch=$(go env GOARCH)
name=cmsgate_${version}_linux_$arch
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The tags leave out all that a static glibc would still load at run time.
CGO_ENABLED=1 GOOS=linux go build -trimpath -tags netgo,osusergo,sqlite_omit_load_extension \
	-ldflags "-s -w -X main.version=$version -linkmode external -extldflags -static" \
	-o "$work/$name/cmsgate" ./cmd/cmsgate
cp -R README.md LICENSE docs packaging/systemd "$work/$name/"
cp packaging/deb/cmsgate.yaml packaging/deb/cmsgate.env "$work/$name/systemd/"

deb=$work/deb
install -D -t "$deb/usr/bin" "$work/$name/cmsgate"
install -D -m 644 -t "$deb/lib/systemd/system" packaging/systemd/*
install -D -m 644 -t "$deb/etc/cmsgate" packaging/deb/cmsgate.yaml packaging/deb/cmsgate.env
install -D -m 644 LICENSE "$deb/usr/share/doc/cmsgate/copyright"
cp -R README.md docs "$deb/usr/share/doc/cmsgate/"
install -D -t "$deb/DEBIAN" packaging/deb/postinst packaging/deb/prerm
printf '/etc/cmsgate/%s\n' cmsgate.yaml cmsgate.env >"$deb/DEBIAN/conffiles"
cat >"$deb/DEBIAN/control" <<CONTROL
Package: cmsgate
Version: $version
Architecture: $arch
Maintainer: The cmsgate project
Installed-Size: $(du -sk "$deb" | cut -f1)
Depends: ca-certificates, passwd
Section: web
Priority: optional
Description: gateway for Willo and Agility CMS webhooks
 It verifies, deduplicates and orders webhooks, and delivers them to search
 indexes, rebuild hooks and automations.
CONTROL

rm -rf dist
mkdir dist
tar -czf "dist/$name.tar.gz" --sort=name --owner=0 --group=0 --numeric-owner -C "$work" "$name"
dpkg-deb --root-owner-group --build "$deb" "dist/cmsgate_${version}_$arch.deb" >/dev/null
cd dist
sha256sum -- *.tar.gz *.deb | tee SHA256SUMS
