package app

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"

	"github.com/coreos/go-systemd/v22/activation"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/gateway/certs"
)

// listenPublic opens the public listener, with TLS if the config asks for it.
func (a *App) listenPublic(ctx context.Context) (net.Listener, error) {
	cfg := a.Plan().Config
	if !cfg.TLS.Enabled() {
		return publicSocket(ctx, cfg.Listen)
	}
	source, err := loadCertificates(cfg)
	if err != nil {
		return nil, err
	}
	a.certificates.Store(source)
	socket, err := publicSocket(ctx, cfg.Listen)
	if err != nil {
		return nil, err
	}
	return tls.NewListener(socket, certs.ServerConfig(a.certificates.Load)), nil
}

// publicSocket prefers the socket that systemd keeps open across restarts.
func publicSocket(ctx context.Context, address string) (net.Listener, error) {
	inherited, err := activation.Listeners()
	switch {
	case err != nil:
		return nil, err
	case len(inherited) == 0:
		return new(net.ListenConfig).Listen(ctx, "tcp", address)
	case len(inherited) > 1 || inherited[0] == nil:
		return nil, fmt.Errorf("systemd passed %d sockets; give cmsgate.socket exactly one ListenStream, and no other kind", len(inherited))
	}
	return inherited[0], nil
}

func loadCertificates(cfg *config.Config) (*certs.Source, error) {
	source, err := certs.Load(cfg.TLS, filepath.Join(cfg.DataDir, "certificates"))
	if err != nil {
		return nil, cfg.Root.Errorf("tls", "%w", err)
	}
	return source, nil
}

// servePublic answers until ctx has ended and the deliveries under way have finished.
func (a *App) servePublic(ctx context.Context, listener net.Listener, finished <-chan struct{}) error {
	if source := a.certificates.Load(); source != nil {
		// Not awaited: an order cannot be cancelled, and must not hold up a stop.
		go source.Obtain(ctx, a.Log)
	}
	return gateway.Serve(ctx, gateway.NewServer(a.Gateway.Echo, a.Log), listener, finished)
}
