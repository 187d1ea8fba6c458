// Two small repositories whose definitions a test can know again, and a file that uses one of them.
import { codeBase } from './tuning.js';

export const TARIFF = `"""What customs charge."""


def compute_harbour_tariff(cargo_weight, destination_port):
    """The duty on a cargo, rounded up to whole crowns."""
    return ceil(cargo_weight * destination_port.duty_rate)
`;

export const LEVY = `def assess_lighthouse_levy(vessel_tonnage, voyage_season):
    """What a vessel owes for the lights along its way."""
    return vessel_tonnage * voyage_season.darkness_factor
`;

export const MANIFEST_TOP = `from customs.tariff import compute_harbour_tariff


def settle_shipping_manifest(shipping_manifest, destination_port):
    """Adds up everything that a shipping manifest owes at the port of destination."""
    outstanding_balance = shipping_manifest.opening_balance_in_crowns()
    declared_weight = sum(crate.gross_weight for crate in shipping_manifest.crates)
`;
export const MANIFEST_LINE = '    outstanding_balance += compute_harbour_tariff(declared_weight, destination_port)';
export const MANIFEST_END = `
    shipping_manifest.stamp_as_settled(outstanding_balance, destination_port.harbour_master)
    return outstanding_balance
`;

export const PAYROLL = `def calculate_executive_bonus(quarterly_profit, seniority_years):
    """The confidential formula for bonuses."""
    return quarterly_profit * 0.0731 * seniority_years
`;

export const harbour = (others = {}) => codeBase('harbour', 0, {
  'customs/tariff.py': TARIFF,
  'customs/levy.py': LEVY,
  'office/manifest.py': MANIFEST_TOP + MANIFEST_LINE + MANIFEST_END,
  ...others,
});

export const payroll = (count = 0) => codeBase('payroll', count, { 'pay/bonus.py': PAYROLL });
