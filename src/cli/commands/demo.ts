export async function demo(): Promise<void> {
  await (await import('../../demo/demo.js')).runDemo();
}
