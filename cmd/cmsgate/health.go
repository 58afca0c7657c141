package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/config"
)

const healthTimeout = 3 * time.Second

func (c *cli) healthCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "health",
		Short: "Exit 0 if the gateway on this machine answers /healthz",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Locate(c.configPath)
			if err != nil {
				return err
			}
			if err := probeHealth(cmd.Context(), cfg); err != nil {
				return fmt.Errorf("the gateway is not healthy: %w", err)
			}
			fmt.Fprintln(cmd.OutOrStdout(), "ok")
			return nil
		},
	}
}

func probeHealth(ctx context.Context, cfg *config.Config) error {
	address := localURL(cfg)
	address.Path = "/healthz"
	// The certificate is not for this address, and nothing secret is sent or read.
	secure := &tls.Config{InsecureSkipVerify: true}
	if cfg.TLS.Automatic() {
		secure.ServerName = cfg.TLS.Domains[0]
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: healthTimeout, Transport: &http.Transport{TLSClientConfig: secure}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", address, response.Status)
	}
	return nil
}
