// Package agility receives Agility CMS's webhooks and reads its Fetch, Sync and
// Management APIs.
package agility

import (
	"crypto/rand"
	"encoding/base64"
	"regexp"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/config"
)

// Type registers Agility CMS.
var Type = adapters.Type{
	Name:         "agility",
	Defaults:     config.SourceDefaults(),
	New:          newSource,
	SampleSecret: sampleSecret,
	Starter: adapters.Starter{
		Name:     "site",
		Variable: "AGILITY_SECRET",
		YAML: []string{
			`type: agility`,
			`secrets: ["${AGILITY_SECRET}"]  # any one may match; list two while you roll`,
			`# With these, cmsgate can fill search indexes and make up for lost webhooks:`,
			`# site_url: https://www.example.com`,
			`# api: {guid: 046a1a87-u, key: "${AGILITY_API_KEY}", locales: [en-us]}`,
		},
		Steps: func(hookURL string) []string {
			return []string{
				"In Agility, open Settings > Webhooks and add " + hookURL + " with Content Publish Events.",
				"Switch on Enable secure delivery and Enable retries. Both are off by default, and without retries a failed delivery is lost.",
				"Save. Agility creates the signing secret (whsec_...) only now, and seeing it takes Full Control. Set AGILITY_SECRET to it.",
				"Start the gateway, publish something, and look for a 200 in the webhook's History.",
			}
		},
	},
}

func sampleSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

type settings struct {
	// URLToken stands in for a signature on webhooks without secure delivery.
	URLToken config.Secret `yaml:"url_token"`
	API      *apiSettings  `yaml:"api"`
}

type source struct {
	verifiers []*standardwebhooks.Webhook
	token     config.Secret
	section   *config.Section

	// The rest is known only with `api`.
	api    apiSettings
	reader adapters.Reader
	// site stands in when a body names no instance.
	site string
}

var validToken = regexp.MustCompile(`^[A-Za-z0-9._~-]{16,}$`)

func newSource(cfg config.Source) (adapters.Source, error) {
	var own settings
	if err := cfg.Section.Decode(&own); err != nil {
		return nil, err
	}
	switch signed := len(cfg.Secrets) > 0; {
	case !signed && own.URLToken == "":
		return nil, cfg.Section.Errorf("secrets", "is required; switch on the webhook's secure delivery and list its secret, or set url_token")
	case signed && own.URLToken != "":
		return nil, cfg.Section.Errorf("url_token", "would let unsigned requests past secrets; keep one of the two")
	case !signed && !validToken.MatchString(own.URLToken.Reveal()):
		return nil, cfg.Section.Errorf("url_token", "must be at least 16 letters, digits, - or _; make one with `openssl rand -hex 24`")
	}
	s := &source{token: own.URLToken, section: cfg.Section}
	for _, secret := range cfg.Secrets {
		verifier, err := standardwebhooks.NewWebhook(secret.Reveal())
		if err != nil {
			return nil, cfg.Section.Errorf("secrets", "a secret is not whsec_ followed by base64; copy the webhook's signing secret, not an API key or the Security Key")
		}
		s.verifiers = append(s.verifiers, verifier)
	}
	if own.API != nil {
		reader, err := newInstance(cfg, *own.API)
		if err != nil {
			return nil, err
		}
		s.api, s.reader, s.site = *own.API, reader, reader.site
	}
	return s, nil
}

func (s *source) Reader() adapters.Reader { return s.reader }

func (s *source) CheckIndexable() error {
	if s.reader != nil {
		return nil
	}
	return s.section.Errorf("api", "is required to feed an index, since Agility's webhooks carry no content; add it, or leave this source out of the index's match.sources")
}

const longestRegion = len("us2")

// splitGUID separates an instance's GUID from its region, which webhooks may leave out.
func splitGUID(guid string) (site, region string) {
	guid = strings.ToLower(guid)
	if dash := strings.LastIndexByte(guid, '-'); dash > 0 && len(guid)-dash-1 <= longestRegion {
		return guid[:dash], guid[dash+1:]
	}
	return guid, ""
}
