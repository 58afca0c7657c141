package agility

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
)

type apiSettings struct {
	GUID    string        `required:"true" yaml:"guid"`
	Key     config.Secret `required:"true" yaml:"key"`
	Locales []string      `yaml:"locales"`
	// Channel names the sitemap.
	Channel string `yaml:"channel"`
	// Prefixes maps a locale to what precedes its paths on the site.
	Prefixes      map[string]string `yaml:"prefixes"`
	RateLimit     config.Rate       `yaml:"rate_limit"`
	URL           config.URL        `yaml:"url"`
	ManagementURL config.URL        `yaml:"management_url"`
}

// instance reads one Agility instance through its Fetch and Sync APIs.
type instance struct {
	api     *client
	site    string
	channel string
	locales []string
	// roots has, per locale, what precedes a sitemap path in a public URL.
	roots map[string]string
}

func newInstance(cfg config.Source, settings apiSettings) (*instance, error) {
	guid := strings.ToLower(strings.TrimSpace(settings.GUID))
	base, err := baseURL(settings.URL, "api", guid)
	if err != nil {
		return nil, cfg.Section.Errorf("api.guid", "%w; or set api.url", err)
	}
	// Only "fetch" is ever called, so no key can make a draft reach an index.
	api := newClient(base.JoinPath(guid, "fetch"), http.Header{"Apikey": {settings.Key.Reveal()}},
		"api.key (a fetch key, not a preview key)", cmp.Or(settings.RateLimit, documentedRate))
	i := &instance{api: api, channel: strings.ToLower(cmp.Or(settings.Channel, "website")), roots: map[string]string{}}
	i.site, _ = splitGUID(guid)

	var origin string
	if cfg.SiteURL != nil {
		site := cfg.SiteURL.Reveal()
		origin = cfg.SiteURL.String() + strings.TrimRight(site.EscapedPath(), "/")
	}
	if len(settings.Locales) == 0 {
		settings.Locales = []string{"en-us"}
	}
	for _, locale := range settings.Locales {
		if locale = strings.ToLower(strings.TrimSpace(locale)); locale == "" {
			return nil, cfg.Section.Errorf("api.locales", "a locale is empty; write codes such as en-us")
		}
		if !slices.Contains(i.locales, locale) {
			i.locales, i.roots[locale] = append(i.locales, locale), origin
		}
	}
	for locale, prefix := range settings.Prefixes {
		if locale = strings.ToLower(locale); !slices.Contains(i.locales, locale) {
			return nil, cfg.Section.Errorf("api.prefixes", "%q is not in api.locales; %s", locale, config.Suggest(locale, slices.Clone(i.locales)))
		}
		i.roots[locale] = strings.TrimRight(origin+"/"+strings.Trim(prefix, "/"), "/")
	}
	return i, nil
}

func (i *instance) Site() string { return i.site }

func (i *instance) Locales() []string { return i.locales }

func (i *instance) Covers(site string, item *event.Item) bool {
	return site == i.site && slices.Contains(i.locales, item.Locale)
}
