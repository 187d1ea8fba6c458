// A real GPU back end with no GPU: Vulkan, on Mesa's software driver.
import fs from 'node:fs';

const drivers = '/usr/share/vulkan/icd.d';
const driver = fs.existsSync(drivers) && fs.readdirSync(drivers).find((name) => name.startsWith('lvp_'));

export const withoutLavapipe = !driver && !process.env.CI && 'Mesa\'s lavapipe is not installed';
// The driver itself leaks at exit.
export const lavapipeEnv = {
  VK_ICD_FILENAMES: `${drivers}/${driver}`,
  GGML_VK_VISIBLE_DEVICES: '0',
  ASAN_OPTIONS: 'detect_leaks=0',
};
