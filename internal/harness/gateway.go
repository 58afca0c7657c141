package harness

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/adapters/agility"
	"github.com/cmsgate/cmsgate/adapters/willo"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/internal/sender"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

// The secrets that a Gateway's config can use as ${WILLO_SECRET} and ${AGILITY_SECRET}.
const (
	WilloSecret   = "willo_whs_an-invented-secret"
	AgilitySecret = "whsec_YW4taW52ZW50ZWQtMzItYnl0ZS1leGFtcGxlLWtleSE="
	AdminToken    = "an-invented-admin-token-0123456789"
)

// BothSources is a config's `sources`: "blog" on Willo and "site" on Agility.
const BothSources = `
sources:
  blog: {type: willo, secrets: ["${WILLO_SECRET}"]}
  site: {type: agility, secrets: ["${AGILITY_SECRET}"]}
`

// Gateway is a folder with a config, and the `serve` process that runs there.
type Gateway struct {
	*testserver.Process
	Dir          string
	Address      string
	AdminAddress string
	// Redis is nil when workers run in the gateway's process.
	Redis *testserver.Redis
	// Worker is the worker that Start started, if Redis is set.
	Worker *testserver.Process

	tb testing.TB
}

// Runner names a way to run workers.
type Runner string

// The runners.
const (
	InProcess Runner = "in-process"
	Asynq     Runner = "asynq"
)

// UnderBothRunners runs a test once with each runner, side by side.
func UnderBothRunners(t *testing.T, test func(*testing.T, Runner)) {
	t.Helper()
	for _, runner := range []Runner{InProcess, Asynq} {
		t.Run(string(runner), func(t *testing.T) {
			t.Parallel()
			test(t, runner)
		})
	}
}

// New writes a config, and for Asynq starts a Redis. The keys listen, admin,
// env_file and, for Asynq, queue are added to yaml.
func New(tb testing.TB, runner Runner, yaml string) *Gateway {
	tb.Helper()
	g := &Gateway{Dir: tb.TempDir(), Address: testserver.FreeAddress(tb), AdminAddress: testserver.FreeAddress(tb), tb: tb}
	if runner == Asynq {
		g.Redis = testserver.StartRedis(tb)
	}
	g.WriteFile(".env", fmt.Sprintf("WILLO_SECRET=%s\nAGILITY_SECRET=%s\n", WilloSecret, AgilitySecret))
	g.Configure(yaml)
	return g
}

// Start is New, then `serve`, and for Asynq one `worker`.
func Start(tb testing.TB, runner Runner, yaml string) *Gateway {
	tb.Helper()
	g := New(tb, runner, yaml)
	if runner == Asynq {
		g.Worker = g.StartWorker()
	}
	g.Serve()
	return g
}

// Configure replaces the config file.
func (g *Gateway) Configure(yaml string) {
	g.tb.Helper()
	header := fmt.Sprintf("listen: %q\nadmin: {listen: %q, token: %s}\nenv_file: .env\n", g.Address, g.AdminAddress, AdminToken)
	if g.Redis != nil && !strings.Contains("\n"+yaml, "\nqueue:") {
		header += fmt.Sprintf("queue: {redis: %q}\n", g.Redis.URL())
	}
	g.WriteFile("cmsgate.yaml", header+yaml)
}

// WriteFile writes a file into the gateway's folder.
func (g *Gateway) WriteFile(name, text string) {
	g.tb.Helper()
	require.NoError(g.tb, os.WriteFile(filepath.Join(g.Dir, name), []byte(text), 0o600))
}

// Serve kills the running `serve`, if any, starts one, and waits until it listens.
func (g *Gateway) Serve() {
	g.tb.Helper()
	if g.Process != nil {
		g.Kill()
	}
	g.Process = testserver.Start(g.tb, Command(g.tb, g.Dir, "serve"))
	g.AwaitLog("listening")
}

// AwaitLog waits until `serve` has logged some text.
func (g *Gateway) AwaitLog(text string) {
	g.tb.Helper()
	g.Await(g.tb, "the log line "+text, func() bool { return strings.Contains(g.Output(), text) })
}

// StartWorker starts a `worker`, and waits until it takes tasks.
func (g *Gateway) StartWorker() *testserver.Process {
	g.tb.Helper()
	worker := testserver.Start(g.tb, Command(g.tb, g.Dir, "worker"))
	worker.Await(g.tb, "the worker's start", func() bool { return strings.Contains(worker.Output(), "worker started") })
	return worker
}

// Run runs another verb in the gateway's folder.
func (g *Gateway) Run(args ...string) Result {
	g.tb.Helper()
	return Run(g.tb, g.Dir, args...)
}

// URL is the public listener's address.
func (g *Gateway) URL() *url.URL { return &url.URL{Scheme: "http", Host: g.Address} }

// Willo plays Willo for a source whose secret is ${WILLO_SECRET}.
func (g *Gateway) Willo(source string) CMS { return g.cms(source, willo.Type, WilloSecret) }

// Agility plays Agility for a source whose secret is ${AGILITY_SECRET}.
func (g *Gateway) Agility(source string) CMS { return g.cms(source, agility.Type, AgilitySecret) }

func (g *Gateway) cms(source string, t adapters.Type, secret string) CMS {
	g.tb.Helper()
	s := sender.New(g.URL(), source, Adapter(g.tb, t, secret), 64)
	g.tb.Cleanup(s.Close)
	return CMS{Sender: s, tb: g.tb}
}

// Adapter returns a source of some type that has only a secret.
func Adapter(tb testing.TB, t adapters.Type, secret string) adapters.Source {
	tb.Helper()
	adapter, err := newAdapter(t, secret)
	require.NoError(tb, err)
	return adapter
}

// Adapters returns the sources of BothSources by name, also outside a test.
func Adapters() map[string]adapters.Source {
	blog, blogErr := newAdapter(willo.Type, WilloSecret)
	site, siteErr := newAdapter(agility.Type, AgilitySecret)
	if err := errors.Join(blogErr, siteErr); err != nil {
		panic(err)
	}
	return map[string]adapters.Source{"blog": blog, "site": site}
}

func newAdapter(t adapters.Type, secret string) (adapters.Source, error) {
	cfg, err := config.Parse(fmt.Sprintf("sources: {cms: {type: %s, secrets: [%q]}}", t.Name, secret), "cmsgate.yaml",
		config.Catalog{Sources: map[string]config.Source{t.Name: t.Defaults}})
	if err != nil {
		return nil, err
	}
	return t.New(cfg.Sources[0])
}

// CMS sends webhooks to one source.
type CMS struct {
	*sender.Sender
	tb testing.TB
}

// Deliver sends a sample, and requires a 200.
func (c CMS) Deliver(sample adapters.Sample) sender.Reply {
	c.tb.Helper()
	reply, err := c.Send(c.tb.Context(), sample)
	require.NoError(c.tb, err)
	require.Equal(c.tb, http.StatusOK, reply.Code, reply.Error)
	return reply
}
