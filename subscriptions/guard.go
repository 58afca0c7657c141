package subscriptions

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"code.dny.dev/ssrf"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
)

const (
	maxURLLength = 2048
	// dialTimeout leaves time for a host's other addresses.
	dialTimeout = 5 * time.Second
	maxDials    = 4
)

// errNotPublic also stands for a name that does not resolve, so that a
// subscriber cannot find out which internal names exist.
var errNotPublic = errors.New("the host has no public address")

// public also refuses Azure's platform address, which lies outside the reserved ranges.
var public = ssrf.New(ssrf.WithDeniedV4Prefixes(netip.MustParsePrefix("168.63.129.16/32")))

// guard keeps a subscriber from reaching, through the gateway, what only the
// gateway can reach.
type guard struct {
	allowed []config.Network
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

func newGuard(allowed []config.Network) guard {
	return guard{allowed: allowed, resolve: net.DefaultResolver.LookupNetIP, dial: (&net.Dialer{Timeout: dialTimeout}).DialContext}
}

func (g guard) permits(scheme string, address netip.Addr) bool {
	address = address.Unmap()
	return (scheme == "https" && public.SafeAddr(address) == nil) ||
		slices.ContainsFunc(g.allowed, func(network config.Network) bool { return netip.Prefix(network).Contains(address) })
}

// check refuses at once what could never be delivered to. It resolves no name:
// the answer could change, so only the one used to connect counts.
func (g guard) check(text string) error {
	if len(text) > maxURLLength {
		return errors.New("is longer than 2,048 bytes")
	}
	parsed, err := config.ParseURL(text)
	if err != nil {
		return errors.New("must be a full address that starts with https://")
	}
	target := parsed.Reveal()
	if target.Scheme != "https" && len(g.allowed) == 0 {
		return errors.New("must start with https://")
	}
	host := strings.ToLower(strings.TrimSuffix(target.Hostname(), "."))
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		host = "127.0.0.1"
	}
	if address, err := netip.ParseAddr(host); err == nil && !g.permits(target.Scheme, address) {
		return errors.New("must be a public HTTPS address")
	}
	return nil
}

// client connects only to the addresses permitted for a scheme. It uses no
// proxy, which would resolve the name again.
func (g guard) client(scheme string, concurrency int) *httpcall.Client {
	client := httpcall.New(concurrency)
	client.Transport.Proxy = nil
	client.Transport.DialContext = func(ctx context.Context, network, hostPort string) (net.Conn, error) {
		host, port, err := net.SplitHostPort(hostPort)
		if err != nil {
			return nil, err
		}
		resolved, _ := g.resolve(ctx, "ip", host) // A failure leaves no address.
		resolved = slices.DeleteFunc(resolved, func(address netip.Addr) bool { return !g.permits(scheme, address) })
		var connection net.Conn
		err = &net.OpError{Op: "dial", Net: network, Err: errNotPublic}
		for _, address := range resolved[:min(len(resolved), maxDials)] {
			if connection, err = g.dial(ctx, network, net.JoinHostPort(address.Unmap().String(), port)); err == nil {
				break
			}
		}
		return connection, err
	}
	return client
}
