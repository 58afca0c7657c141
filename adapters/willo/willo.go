// Package willo receives Willo's outbound webhooks and reads its public sites.
package willo

import (
	"crypto/rand"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/internal/willosig"
)

// Type registers Willo.
var Type = adapters.Type{
	Name:         "willo",
	Defaults:     defaults(),
	New:          newSource,
	SampleSecret: func() string { return "willo_whs_" + rand.Text() },
	Starter: adapters.Starter{
		Name:     "blog",
		Variable: "WILLO_SECRET",
		YAML: []string{
			`type: willo`,
			`secrets: ["${WILLO_SECRET}"]  # any one may match; list two while you rotate`,
			`# site_url: https://www.example.com  # lets search indexes read the text of pages`,
		},
		Steps: func(hookURL string) []string {
			return []string{
				"In Willo, open Settings > AI Agents > Webhooks and register " + hookURL + " (it must be HTTPS on port 443).",
				"Subscribe it to content.published, content.unpublished, content.deleted and site.deployed. Without site.deployed, changes made while the site is in draft are held for ever.",
				"Willo creates the signing secret (willo_whs_...) only now, and shows it once. Set WILLO_SECRET to it.",
				"Start the gateway, then click Send test event in Willo.",
			}
		},
	},
}

func defaults() config.Source {
	defaults := config.SourceDefaults()
	// A Willo site shows a change once it has been rebuilt.
	defaults.Settle = 2 * time.Minute
	return defaults
}

type source struct {
	keys []*willosig.Key
	// reader is nil without `site_url`.
	reader adapters.Reader
}

func newSource(cfg config.Source) (adapters.Source, error) {
	if err := cfg.Section.Decode(&struct{}{}); err != nil {
		return nil, err
	}
	if len(cfg.Secrets) == 0 {
		return nil, cfg.Section.Errorf("secrets", "is required; list the secret that Willo showed when you registered the endpoint")
	}
	s := &source{}
	for _, secret := range cfg.Secrets {
		s.keys = append(s.keys, willosig.NewKey(secret.Reveal()))
	}
	if cfg.SiteURL != nil {
		s.reader = newSite(cfg.SiteURL.Reveal())
	}
	return s, nil
}

func (s *source) Reader() adapters.Reader { return s.reader }

// CheckIndexable passes without `site_url` too: events have a title and a URL.
func (*source) CheckIndexable() error { return nil }
