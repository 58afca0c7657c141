package subscriptions

import (
	"net/http"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/destinations/webhook"
	"github.com/cmsgate/cmsgate/worker"
)

// idlePerHost is generous because many subscriptions share one service's host.
const idlePerHost = 512

// Settings is the config's `subscriptions`, built for a gateway or a worker.
type Settings struct {
	config *config.Subscriptions
	sealer sealer
	guard  guard
	// clients are by URL scheme.
	clients map[string]*httpcall.Client
}

// NewSettings does no I/O.
func NewSettings(cfg *config.Subscriptions) (*Settings, error) {
	keys, err := newSealer(cfg.Secret)
	g := newGuard(cfg.Allow)
	return &Settings{config: cfg, sealer: keys, guard: g, clients: map[string]*httpcall.Client{
		"http":  g.client("http", idlePerHost),
		"https": g.client("https", idlePerHost),
	}}, err
}

// Unseal returns the target of a subscription's batch. It is worker.Targets.Unseal.
func (s *Settings) Unseal(destination string, sealed []byte) (worker.Target, error) {
	secrets, err := s.sealer.open(destination, sealed)
	if err != nil {
		return worker.Target{}, err
	}
	address, err := config.ParseURL(secrets.URL)
	if err != nil {
		return worker.Target{}, err
	}
	sign, err := httpcall.StandardSigner(config.Secret(secrets.Secret))
	if err != nil {
		return worker.Target{}, err
	}
	redactor := &config.Redactor{}
	redactor.AddURL(address)
	redactor.AddSecret(config.Secret(secrets.Secret))
	target := address.Reveal()
	stream := webhook.To(&httpcall.Endpoint{
		Client: s.clients[target.Scheme], URL: target, Header: http.Header{"Content-Type": {httpcall.JSON}}, Sign: sign,
	})
	return worker.Target{Target: destinations.Target{Stream: stream}, Redactor: redactor}, nil
}
