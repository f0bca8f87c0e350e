package socket

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// A File is a PEM file's path, which may be empty, and the URL parameter that gave it.
type File struct{ Param, Path string }

// LoadTLS returns a client's configuration from the roots, certificate and key
// that a URL names. Its errors name the parameter at fault.
func LoadTLS(serverName string, ca, cert, key File) (*tls.Config, error) {
	config := &tls.Config{ServerName: serverName, MinVersion: tls.VersionTLS12}
	if ca.Path != "" {
		pem, err := os.ReadFile(ca.Path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ca.Param, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: %s holds no PEM certificate", ca.Param, ca.Path)
		}
	}
	if cert.Path != "" || key.Path != "" {
		pair, err := tls.LoadX509KeyPair(cert.Path, key.Path)
		if err != nil {
			return nil, fmt.Errorf("%s and %s must name a certificate and its key: %w", cert.Param, key.Param, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
