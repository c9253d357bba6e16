declare module "*.css";
declare module "*.ttf" {
  const base64: string;
  export default base64;
}
