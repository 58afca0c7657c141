package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/internal/harness"
)

// loopbackResolver answers every name with 127.0.0.1, so that no validation leaves the machine.
func loopbackResolver(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		_ = dns.ActivateAndServe(listener, nil, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			reply := new(dns.Msg).SetReply(query)
			if q := query.Question[0]; q.Qtype == dns.TypeA {
				reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(127, 0, 0, 1)}}
			}
			_ = w.WriteMsg(reply)
		}))
	}()
	return listener.Addr().String()
}

// startPebble runs Let's Encrypt's test server, which validates against a gateway's port.
func startPebble(t *testing.T, gatewayAddress string) (server *httptest.Server, issuer *x509.CertPool) {
	t.Helper()
	t.Setenv("PEBBLE_VA_NOSLEEP", "1")
	t.Setenv("PEBBLE_WFE_NONCEREJECT", "0")
	quiet, memory, port := log.New(io.Discard, "", 0), db.NewMemoryStore(), int(netip.MustParseAddrPort(gatewayAddress).Port())
	authority := ca.New(quiet, memory, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {}})
	front := wfe.New(quiet, memory, va.New(quiet, port, port, false, loopbackResolver(t), memory), authority, []string{"ca.test"}, false, false, 0, 0)
	server = httptest.NewTLSServer(front.Handler())
	t.Cleanup(server.Close)
	issuer = x509.NewCertPool()
	issuer.AddCert(authority.GetRootCert(0).Cert)
	return server, issuer
}

// healthOverTLS asks a gateway by a name, and trusts only roots.
func healthOverTLS(t *testing.T, g *harness.Gateway, name string, roots *x509.CertPool) error {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{ServerName: name, RootCAs: roots}}}
	response, err := client.Get("https://" + g.Address + "/healthz")
	if err != nil {
		return err
	}
	assert.Equal(t, http.StatusOK, response.StatusCode)
	return response.Body.Close()
}

func TestCertificatesComeFromACMEAndOutliveARestart(t *testing.T) {
	g := harness.New(t, harness.InProcess, "")
	pebble, issuer := startPebble(t, g.Address)
	g.WriteFile("acme.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pebble.Certificate().Raw})))
	g.Configure(fmt.Sprintf("tls: {domain: [Hooks.Example.test, second.example.test], email: ops@example.test, directory_url: %q, ca_file: acme.pem}", pebble.URL+wfe.DirectoryPath))
	g.Serve()
	// Both are ordered before any client asks.
	g.AwaitLog(`"certificate ready" domain=second.example.test`)
	require.NoError(t, healthOverTLS(t, g, "hooks.example.test", issuer))
	assert.Error(t, healthOverTLS(t, g, "stranger.example.test", issuer))
	assert.Zero(t, g.Run("health").Code)

	pebble.Close()
	g.Serve()
	assert.NoError(t, healthOverTLS(t, g, "second.example.test", issuer))
}

func TestCertificateFilesAreReadAgainOnReload(t *testing.T) {
	t.Parallel()
	g := harness.New(t, harness.InProcess, "tls: {cert_file: cert.pem, key_file: key.pem}")
	assert.Contains(t, g.Run("serve").Stderr, "tls: reading cert_file and key_file")
	renew := func() *x509.CertPool {
		certificate, key := loopbackCertificate(t)
		g.WriteFile("cert.pem", textOf(t, certificate))
		g.WriteFile("key.pem", textOf(t, key))
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(textOf(t, certificate)))
		return roots
	}
	first := renew()
	g.Serve()
	require.NoError(t, healthOverTLS(t, g, "127.0.0.1", first))

	g.WriteFile("key.pem", "half written")
	assert.Contains(t, hangUp(t, g.Process), "cannot reload")
	require.NoError(t, healthOverTLS(t, g, "127.0.0.1", first))

	second := renew()
	assert.NotContains(t, hangUp(t, g.Process), "restart")
	assert.NoError(t, healthOverTLS(t, g, "127.0.0.1", second))
	assert.Zero(t, g.Run("health").Code)
}
