// Package certs supplies the public listener's certificates, from files or
// from an ACME server.
package certs

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"github.com/cmsgate/cmsgate/config"
)

// obtainPause keeps failed orders inside Let's Encrypt's five an hour.
const obtainPause = 15 * time.Minute

// Source has a certificate for each handshake.
type Source struct {
	// Get has the form of tls.Config.GetCertificate.
	Get     func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	domains []string
}

// Load reads the files that settings name. Automatic certificates are kept in cacheDir.
func Load(settings config.TLS, cacheDir string) (*Source, error) {
	if settings.Automatic() {
		return automatic(settings, cacheDir)
	}
	pair, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("reading cert_file and key_file: %w", err)
	}
	return &Source{Get: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }}, nil
}

func automatic(settings config.TLS, cacheDir string) (*Source, error) {
	client := &acme.Client{DirectoryURL: cmp.Or(settings.DirectoryURL, autocert.DefaultACMEDirectory), UserAgent: "cmsgate"}
	if settings.CAFile != "" {
		authority, err := os.ReadFile(settings.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading ca_file: %w", err)
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(authority) {
			return nil, errors.New("ca_file holds no PEM certificate")
		}
		client.HTTPClient = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	}
	manager := &autocert.Manager{
		Prompt:     autocert.AcceptTOS,
		HostPolicy: autocert.HostWhitelist(settings.Domains...),
		// A folder per server, so that a trial's certificates are not served after it.
		Cache:  autocert.DirCache(filepath.Join(cacheDir, url.QueryEscape(client.DirectoryURL))),
		Email:  settings.Email,
		Client: client,
	}
	return &Source{Get: manager.GetCertificate, domains: settings.Domains}, nil
}

// ServerConfig returns the listener's settings, which ask current at each
// handshake. It offers no HTTP/2: a CMS sends one small request at a time.
func ServerConfig(current func() *Source) *tls.Config {
	return &tls.Config{
		NextProtos:     []string{"http/1.1", acme.ALPNProto},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return current().Get(hello) },
	}
}

// Obtain orders the automatic certificates and starts their renewal, so that no
// webhook has to wait for one. It returns once it has them all, or ctx has ended.
func (s *Source) Obtain(ctx context.Context, log *slog.Logger) {
	missing := slices.Clone(s.domains)
	for {
		missing = slices.DeleteFunc(missing, func(domain string) bool { return ctx.Err() != nil || s.obtain(domain, log) })
		if len(missing) == 0 {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(obtainPause):
		}
	}
}

func (s *Source) obtain(domain string, log *slog.Logger) bool {
	// The suite selects the ECDSA certificate, which is the one that today's clients get.
	certificate, err := s.Get(&tls.ClientHelloInfo{ServerName: domain, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}})
	if err != nil {
		log.Error("cannot get a certificate; the domain's port 443 must reach this listener", "domain", domain, "error", err)
		return false
	}
	log.Info("certificate ready", "domain", domain, "expires", certificate.Leaf.NotAfter)
	return true
}
