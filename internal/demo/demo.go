// Package demo runs a real gateway and a small receiver in a temporary
// directory, and plays both CMSs against them over HTTP.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"

	"github.com/cmsgate/cmsgate/adapters/agility"
	"github.com/cmsgate/cmsgate/adapters/willo"
	"github.com/cmsgate/cmsgate/app"
	"github.com/cmsgate/cmsgate/internal/logging"
	"github.com/cmsgate/cmsgate/internal/sender"
)

const configText = `listen: 127.0.0.1:0
admin: {listen: "127.0.0.1:0"}
sources:
  blog: {type: willo, secrets: [%q]}
  site: {type: agility, secrets: [%q]}
%sdestinations:
  receiver: {type: webhook, url: %q, match: {sources: [blog, site]}, retry: {first: 100ms, max: 1s}}
%s`

const stayText = `
Still serving, with two more sites and a made-up day of their traffic. Ctrl-C stops it and removes its data.

  Dashboard  http://%s
  Token      %s

In another terminal, try:
  export CMSGATE_CONFIG=%s
  cmsgate status
  cmsgate why https://www.example.com/features/post-512
  cmsgate send blog --url %s
`

// Run plays the demo, and returns an error if anything ends as it should not.
// With stay, the gateway then serves until ctx ends.
func Run(ctx context.Context, registry app.Registry, out io.Writer, stay bool) (err error) {
	dir, err := os.MkdirTemp("", "cmsgate-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	site := newReceiver()
	server := httptest.NewServer(site)
	defer server.Close()

	var moreSources, moreDestinations string
	if stay {
		others := httptest.NewServer(http.HandlerFunc(serveShowcase))
		defer others.Close()
		moreSources = fmt.Sprintf(showcaseSources, willo.Type.SampleSecret(), agility.Type.SampleSecret())
		moreDestinations = fmt.Sprintf(showcaseDestinations, others.URL)
	}

	configPath := filepath.Join(dir, "cmsgate.yaml")
	text := fmt.Appendf(nil, configText, willo.Type.SampleSecret(), agility.Type.SampleSecret(), moreSources, server.URL, moreDestinations)
	if err := os.WriteFile(configPath, text, 0o600); err != nil {
		return err
	}
	plan, err := registry.Load(configPath)
	if err != nil {
		return err
	}
	logFile, err := os.Create(filepath.Join(dir, "cmsgate.log"))
	if err != nil {
		return err
	}
	defer logFile.Close()
	log, _ := logging.New(logFile, plan.Config.Log)
	gateway, err := app.Open(ctx, plan, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gateway.Close()) }()
	listeners, err := gateway.Listen(ctx)
	if err != nil {
		return err
	}
	serving, stop := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- gateway.Serve(serving, listeners) }()
	defer func() {
		stop()
		err = errors.Join(err, <-stopped)
	}()

	if stay {
		if err := playShowcase(ctx, gateway); err != nil {
			return err
		}
	}

	base := &url.URL{Scheme: "http", Host: listeners.Public.Addr().String()}
	fmt.Fprintf(out, "A gateway listens at %s, and forwards to a receiver that keeps a copy of two sites.\n\n", base)
	s := &story{ctx: ctx, out: out, receiver: site}
	s.willo = sender.New(base, plan.Sources[0].Name, plan.Sources[0].Adapter, 1)
	s.agility = sender.New(base, plan.Sources[1].Name, plan.Sources[1].Adapter, 1)
	defer s.willo.Close()
	defer s.agility.Close()
	if err := s.play(); err != nil || !stay {
		return err
	}
	fmt.Fprintf(out, stayText, listeners.Admin.Addr(), gateway.AdminToken().Reveal(), configPath, base)
	<-ctx.Done()
	return nil
}
