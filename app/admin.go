package app

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/gateway/admin"
	"github.com/cmsgate/cmsgate/operate"
	"github.com/cmsgate/cmsgate/worker"
)

// The files in the data directory through which commands find the running gateway.
const (
	adminTokenFile   = "admin.token"
	adminAddressFile = "admin.address"
)

// assembleAdmin builds the service and its routes. Other parts add theirs to a.Admin afterwards.
func (a *App) assembleAdmin(dataDir string) error {
	a.Operate = operate.New(operate.Parts{
		DB: a.DB, Queue: a.Queue, Ingest: a.Ingest, Refusals: a.Gateway.Refusals, Log: a.Log,
		Reconciler: a.Reconciler, Subscriptions: a.Subscriptions,
		Config: func() *config.Config { return a.Plan().Config },
		Target: func(name string) (worker.Target, bool) {
			target, found := a.Plan().Targets().ByName[name]
			return target, found
		},
	})
	metrics := admin.NewMetrics(a.Operate)
	a.Gateway.OnAnswer, a.Queue.OnResult = metrics.OnAnswer, metrics.OnResult
	a.Admin = admin.New(a.Operate, metrics, a.AdminToken, a.Log)

	// A gateway that was killed left its address, and someone else may have that port by now.
	if err := os.Remove(filepath.Join(dataDir, adminAddressFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// AdminToken returns the config's token, or else the one that is generated once and kept.
func (a *App) AdminToken() config.Secret {
	token, err := a.ensureAdminToken()
	if err != nil {
		a.Log.Error("there is no admin token, so every admin request is refused", "error", err)
	}
	return token
}

func (a *App) ensureAdminToken() (config.Secret, error) {
	cfg := a.Plan().Config
	a.tokenMaking.Lock()
	defer a.tokenMaking.Unlock()
	if token, err := readAdminToken(cfg); token != "" || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
		return token, err
	}
	token, path := rand.Text(), filepath.Join(cfg.DataDir, adminTokenFile)
	if err := renameio.WriteFile(path, []byte(token+"\n"), 0o600, renameio.WithStaticPermissions(0o600)); err != nil {
		return "", err
	}
	a.Log.Info("generated an admin token", "file", path)
	return config.Secret(token), nil
}

// readAdminToken returns the token that a gateway with this config asks for.
func readAdminToken(cfg *config.Config) (config.Secret, error) {
	text, err := cfg.Admin.Token.Reveal(), error(nil)
	if strings.TrimSpace(text) == "" {
		text, err = config.ReadText(filepath.Join(cfg.DataDir, adminTokenFile))
	}
	return config.Secret(strings.TrimSpace(text)), err
}

// listenAdmin opens the socket of admin.listen, and tells commands where it is.
func (a *App) listenAdmin(ctx context.Context) (net.Listener, error) {
	if _, err := a.ensureAdminToken(); err != nil {
		return nil, fmt.Errorf("admin.token: %w", err)
	}
	cfg := a.Plan().Config
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Admin.Listen)
	if err != nil {
		return nil, fmt.Errorf("admin.listen: %w", err)
	}
	address := LocalAddress(listener.Addr().String())
	if err := renameio.WriteFile(filepath.Join(cfg.DataDir, adminAddressFile), []byte(address+"\n"), 0o600); err != nil {
		// A full disk is when the dashboard and the metrics are needed most.
		a.Log.Error("cannot record the admin address, so commands will not find this gateway", "error", err)
	}
	return listener, nil
}

// serveAdmin answers, and keeps the counts that its answers need, until ctx ends.
func (a *App) serveAdmin(ctx context.Context, listener net.Listener) error {
	defer os.Remove(filepath.Join(a.Plan().Config.DataDir, adminAddressFile))
	a.Operate.MarkServing()
	a.Log.Info("serving the dashboard and the admin API", "url", "http://"+LocalAddress(listener.Addr().String()))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { a.Operate.Run(ctx); return nil })
	group.Go(func() error { return a.answerAdmin(ctx, listener) })
	return group.Wait()
}

func (a *App) answerAdmin(ctx context.Context, listener net.Listener) error {
	server := gateway.NewServer(a.Admin, a.Log)
	// Browsers send the cookies of every other program on the same host.
	server.MaxHeaderBytes = 16 << 10
	// Tasks stop between two of their steps, rather than hold up a shutdown.
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	return serveHTTP(ctx, server, listener)
}

// LocalAddress is where this machine reaches a listener on a valid address.
func LocalAddress(listening string) string {
	host, port, _ := net.SplitHostPort(listening)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}
