package subscriptions

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
)

// These addresses are only ever compared: the stubbed dialer connects to the test's own server.
const (
	publicV4  = "93.184.215.14"
	publicV6  = "2606:2800:21f::1"
	privateV4 = "10.1.2.3"
)

var privateRange = []config.Network{config.Network(netip.MustParsePrefix("10.1.0.0/16"))}

// stubbedNetwork resolves every name to its answer, and takes every connection to one server.
type stubbedNetwork struct {
	answer []string
	down   string
	dialed []string
	call   func() destinations.Outcome
}

func newStubbedNetwork(t *testing.T, scheme string, allowed []config.Network, answer ...string) *stubbedNetwork {
	t.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
	}))
	t.Cleanup(server.Close)
	stub := &stubbedNetwork{answer: answer}
	client := guard{
		allowed: allowed,
		resolve: func(context.Context, string, string) (addresses []netip.Addr, _ error) {
			if len(stub.answer) == 0 {
				return nil, errors.New("no such host")
			}
			for _, address := range stub.answer {
				addresses = append(addresses, netip.MustParseAddr(address))
			}
			return addresses, nil
		},
		dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if stub.dialed = append(stub.dialed, address); address == stub.down {
				return nil, errors.New("connection refused")
			}
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		},
	}.client(scheme, 1)
	require.Nil(t, client.Transport.Proxy, "a proxy would get round the guard")
	if scheme == "https" {
		server.StartTLS()
		client.Transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	} else {
		server.Start()
	}
	stub.call = func() destinations.Outcome {
		// The test server's certificate is made out to this name.
		target := &url.URL{Scheme: scheme, Host: "example.com"}
		return client.Do(t.Context(), httpcall.Request{Method: http.MethodPost, URL: target}).Outcome()
	}
	return stub
}

var notPublic = destinations.Outcome{Status: destinations.Failed, Detail: "dial tcp: the host has no public address"}

func TestGuardNeverDialsAnInternalAddress(t *testing.T) {
	stub := newStubbedNetwork(t, "https", nil)
	assert.Equal(t, notPublic, stub.call(), "an unknown name looks like an internal one")
	for _, address := range []string{
		"127.0.0.1", "0.0.0.0", privateV4, "172.16.0.1", "192.168.1.1", "100.64.0.1", "169.254.1.1", "224.0.0.1",
		"::1", "::", "fd00::1", "fe80::1%eth0", "::ffff:127.0.0.1", "64:ff9b::a01:203", "2002:a01:203::1", "2001::1%eth0",
	} {
		stub.answer = []string{address}
		assert.Equal(t, notPublic, stub.call(), address)
	}
	assert.Empty(t, stub.dialed)
}

func TestGuardDialsOnlyTheAddressesItChecked(t *testing.T) {
	stub := newStubbedNetwork(t, "https", nil, privateV4, publicV6, "::ffff:"+publicV4)
	stub.down = "[" + publicV6 + "]:443"
	assert.Equal(t, destinations.Done, stub.call().Status)
	assert.Equal(t, []string{stub.down, publicV4 + ":443"}, stub.dialed)

	stub.answer = []string{"127.0.0.1"}
	assert.Equal(t, notPublic, stub.call(), "a name that turns internal is caught at the next connection")
}

func TestAllowedRange(t *testing.T) {
	for _, scheme := range []string{"https", "http"} {
		assert.Equal(t, destinations.Done, newStubbedNetwork(t, scheme, privateRange, privateV4).call().Status)
		assert.Equal(t, notPublic, newStubbedNetwork(t, scheme, privateRange, "10.2.0.1").call())
	}
	assert.Equal(t, notPublic, newStubbedNetwork(t, "http", privateRange, publicV4).call(), "plain HTTP stays inside the range")
}

func TestURLsRefusedAtOnce(t *testing.T) {
	for target, want := range map[string]string{
		"":                            "full address",
		"file:///notes.txt":           "full address",
		"http://example.com/":         "must start with https://",
		"https://127.0.0.1:8081/":     "public",
		"https://[::ffff:10.1.2.3]/":  "public",
		"https://App.LOCALHOST./":     "public",
		"https://example.com@[::1]/a": "public",
		"https://example.com/" + strings.Repeat("a", maxURLLength): "longer",
	} {
		assert.ErrorContains(t, guard{}.check(target), want, target)
	}
	assert.NoError(t, guard{}.check("https://example.com:8443/a?b=c"))
	assert.NoError(t, guard{allowed: privateRange}.check("http://"+privateV4+"/"))
	assert.Error(t, guard{allowed: privateRange}.check("http://"+publicV4+"/"))
}
